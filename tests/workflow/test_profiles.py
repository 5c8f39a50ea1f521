"""A user's profile and resources add to ours."""

import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from snakemake.cli import parse_args

from oodrepro.cli.run import run
from oodrepro.core.installation import PROFILES
from oodrepro.workflow.run import WHOLE
from runs import SLICE


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SNAKEMAKE_PROFILE", raising=False)


def handed_on(*words, profile=None):
    """From `oodrepro run` to Snakemake."""
    with mock.patch("os.execv") as execv:
        run(list(words), profile)
    return execv.call_args.args[1][3:]


def understood(*words, profile=None):
    return parse_args(handed_on(*words, profile=profile))[1]


def save_profile(path, text):
    Path(path).parent.mkdir(parents=True)
    Path(path).write_text(text)


@pytest.mark.parametrize("name", ["slurm", "./slurm"])
def test_a_profile_of_this_folder_comes_before_ours_of_that_name(name):
    save_profile("slurm/profile.yaml", "cores: 3\nresources: {mem_mb: 3000}\n")
    arguments = understood(profile=[name])
    assert (arguments.cores, arguments.profile) == (3, [name])
    assert "mem_mb" in arguments.resources


def test_our_slurm_profile_is_found_by_its_bare_name_and_another_may_follow():
    Path("slurm").mkdir()
    words = handed_on(profile=["slurm", "mine"])
    assert words[-2:] == [f"--profile={PROFILES / 'slurm'}", "--profile=mine"]


def test_a_folder_called_default_is_no_profile():
    Path("default").mkdir()
    assert understood("compare").targets == ["compare"]


@pytest.mark.parametrize("words", [[], ["--workflow-profile", "profiles/default"]])
def test_a_workflow_profile_of_the_users_keeps_our_options(words):
    save_profile("profiles/default/config.yaml", "retries: 2\n")
    arguments = understood(*words)
    assert (arguments.retries, arguments.nolock, arguments.scheduler) == (2, True, "greedy")


@pytest.mark.slow
def test_the_users_resources_stand_beside_our_shares_and_may_set_one(tmp_path):
    words = [sys.executable, "-m", "oodrepro", "run", "compare", "--touch", "--config", *SLICE]
    words += ["--resources", "mem_mb=3000", f"cpu_share={2 * WHOLE}"]
    output = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stderr
    provided = re.search("Provided resources: (.*)", output)[1]
    budgets = {name: int(value) for name, value in re.findall(r"(\w+)=\D*(\d+)", provided)}
    assert budgets == {"mem_mb": 3000, "cpu_share": 2 * WHOLE, "gpu_share": WHOLE}
