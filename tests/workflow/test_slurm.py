"""The shipped profile on a real Slurm. Opt in with OODREPRO_TEST_SLURM=all, or another target.

It needs root, the extra `slurm`, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
"""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

TARGET = os.environ.get("OODREPRO_TEST_SLURM")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not TARGET, reason="needs OODREPRO_TEST_SLURM")]


def test_the_demo_runs_on_slurm(tmp_path):
    isolated = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    cluster = [Path(__file__).with_name("with_slurm.sh"), tmp_path / "slurm"]
    run = [sys.executable, "-m", "oodrepro", "run", TARGET, "--profile", "slurm"]
    # This Slurm keeps no accounts, so its queue is asked, and more often than a real one's.
    run += ["--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "5"]
    run += ["--slurm-no-account"]
    result = subprocess.run(
        [*isolated, *cluster, *run], cwd=tmp_path, capture_output=True, text=True, timeout=3600
    )
    assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]

    root = tmp_path / "results/demo"
    jobs = (tmp_path / "slurm/jobs.txt").read_text().splitlines()
    outputs = (
        "weights/**/*.safetensors",
        "attacks/**/*.npz",
        "markers/score/**/*.seed*",
        "pictures.npz",
    )
    assert len(jobs) == sum(len(list(root.glob(f"work/{pattern}"))) for pattern in outputs)
    assert all("JobState=COMPLETED" in job and "TresPerJob=gres:gpu:1" in job for job in jobs)
    trainings = [job for job in jobs if "Comment=rule_train" in job]
    assert len(trainings) == len(list(root.rglob("*.safetensors"))) > 0
    assert all("TimeLimit=12:00:00" in job and "mem=12000M" in job for job in trainings)
    tables = [pd.read_csv(table, dtype=str) for table in (root / "tables").glob("*.csv")]
    assert tables
    assert not any(table.isin(["not run"]).any(axis=None) for table in tables)
