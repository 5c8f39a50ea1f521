"""Cards that torch cannot use, or that are small. A script stands for `nvidia-smi`."""

import os

import pytest
import torch

import toys
from oodrepro.compute import runtime
from oodrepro.compute.runtime import choose_device
from oodrepro.core.errors import UserError
from oodrepro.core.installation import PRESETS
from oodrepro.workflow.run import WHOLE, Launcher
from runs import snakemake

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
CUDA_12 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90a"]


@pytest.fixture
def card(tmp_path, monkeypatch):
    def install(memory=8192):
        (tool := tmp_path / "nvidia-smi").write_text(
            '#!/bin/sh\ncase "$1" in\n--list-gpus) echo GPU 0: Some Card;;\n'
            f"*=name) echo Some Card;;\n*=memory.total) echo '{memory}';;\nesac\n"
        )
        tool.chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    runtime._warn_once.cache_clear()
    return install


@pytest.fixture
def build(monkeypatch):
    def install(cuda, *capabilities):
        """It starts only if it is given the capabilities of some cards."""
        monkeypatch.setattr(torch.version, "cuda", cuda)
        for name, answer in {
            "is_available": lambda: bool(capabilities),
            "device_count": lambda: len(capabilities),
            "current_device": lambda: 0,
            "get_device_capability": lambda index: capabilities[index],
            "get_device_name": lambda index: "Some Card",
            "get_arch_list": lambda: CUDA_13 if cuda == "13.0" else CUDA_12,
        }.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return install


@pytest.mark.parametrize("installed", [("13.0", (7, 0)), ("13.0",), (None,), ("12.6", (12, 0))])
def test_a_card_that_torch_cannot_use_gets_its_mend(installed, card, build, caplog):
    card()
    build(*installed)
    with pytest.raises(UserError, match=r"(?s)cannot use the Some Card.*device=cpu") as raised:
        choose_device("cuda")
    assert choose_device("cpu").type == "cpu"
    assert not caplog.messages
    assert choose_device("auto").type == choose_device("auto").type == "cpu"
    (warning,) = caplog.messages
    for message in (str(raised.value), warning):
        assert "https://pytorch.org" in message
        assert (installed[0] or "CPU alone") in message


@pytest.mark.parametrize(
    "installed", [("13.0", (8, 9)), ("13.0", (13, 0)), ("12.6", (6, 1)), ("12.6", (9, 0))]
)
def test_a_card_that_torch_can_use_is_taken(installed, card, build, caplog):
    card()
    build(*installed)
    assert choose_device("auto").type == "cuda"
    assert not caplog.messages


def test_an_old_second_card_matters_only_to_jobs_that_spread(card, build):
    card()
    build("13.0", (8, 6), (6, 1))
    assert choose_device("cuda").type == "cuda"
    with pytest.raises(UserError, match="cannot use"):
        choose_device("cuda", every_card=True)


@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_the_presets_for_a_gpu_never_take_the_cpu_unasked(preset, build, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    build("13.0")
    with pytest.raises(UserError, match=r"(?s)finds no GPU.*set device=cpu"):
        choose_device(toys.settings(preset=preset).device)
    assert choose_device(toys.settings(preset=preset, device="cpu").device).type == "cpu"


@pytest.mark.parametrize(
    ("memory", "asked", "jobs"),
    [(8192, None, 1), (16_384, None, 2), ("[N/A]", None, 1), (8192, 3, 3)],
)
def test_a_small_card_takes_one_job_unless_more_are_asked(memory, asked, jobs, card):
    card(memory=memory)
    assert WHOLE // Launcher({"gpu_jobs": asked}, PRESETS).gpu_share == jobs


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no usable GPU")
def test_standard_stops_before_any_job_with_one_message(card, tmp_path):
    card()
    output = snakemake(tmp_path, "dvn_table5", config=["preset=standard"], succeeds=False)
    assert output.count("cannot use the Some Card") == 1
    assert "Traceback" not in output
    assert not list(tmp_path.rglob("*.npz"))
