import os

import pytest
import torch

from oodrepro.compute.runtime import started
from oodrepro.core.gpus import claim_gpu, visible_gpus
from oodrepro.core.installation import PRESETS
from oodrepro.workflow.run import WHOLE, Launcher


@pytest.fixture
def three_gpus(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\nfor i in 0 1 2; do echo GPU $i: Card; done\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.usefixtures("three_gpus")
def test_each_visible_gpu_takes_its_share_of_jobs(tmp_path, monkeypatch):
    assert WHOLE // Launcher({"results_dir": tmp_path, "gpu_jobs": 5}, PRESETS).gpu_share == 15
    for chosen, count in (("0,2", 2), ("", 0), ("-1", 0)):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", chosen)
        assert visible_gpus() == count


def test_jobs_spread_before_they_share_and_reuse_a_freed_seat(tmp_path):
    claims = [claim_gpu(tmp_path, 3) for _ in range(5)]
    assert [gpu for gpu, _ in claims] == [0, 1, 2, 0, 1]
    claims[1][1].release()
    assert claim_gpu(tmp_path, 3)[0] == 1


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_jobs_compute_on_two_gpus(tmp_path):
    with started("cuda", 1, tmp_path) as first:
        one = torch.zeros(1, device=first)
        with started("cuda", 1, tmp_path) as second:
            assert torch.zeros(1, device=second).device != one.device
    torch.cuda.set_device(0)
