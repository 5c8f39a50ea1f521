"""What lies under `results/` in the repository."""

import json
import subprocess

import pytest

from oodrepro.report import stamps
from runs import planned
from toys import REPOSITORY, settings

LIMITS_MB = {"reference": 45, "standard_lee": 40, "paper": 40}
MEASURED_WITH = {
    "reference": {"preset": "reference"},
    "standard_lee": {"preset": "standard_lee", "seeds": 0},
    "paper": {"preset": "paper", "seeds": 0},
}

pytestmark = pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="needs a git checkout")


def git(*arguments):
    return subprocess.check_output(["git", "-C", REPOSITORY, *arguments], text=True)


def committed_sizes(preset):
    entries = git("ls-tree", "-r", "--format=%(objectsize) %(path)", "HEAD", f"results/{preset}/")
    return {path: int(size) for size, path in (line.split(" ", 1) for line in entries.splitlines())}


@pytest.mark.parametrize("preset", LIMITS_MB)
def test_they_stay_small(preset):
    assert sum(committed_sizes(preset).values()) < LIMITS_MB[preset] * 10**6


def test_the_one_report_is_the_only_rendering_and_shows_no_data_sets_images():
    pages = [path for path in git("ls-files", "results").splitlines() if path.endswith(".html")]
    assert pages == ["results/index.html"]
    assert 'class="strip"' not in git("show", "HEAD:results/index.html")


def test_the_committed_stamps_are_current(tmp_path):
    """Otherwise the README's command would change a fresh clone."""
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", "HEAD", "results"])
    subprocess.run(["tar", "-xC", tmp_path], input=archive, check=True)
    folder, mend = tmp_path / "results", "Run `oodrepro report results`, and commit what changes."
    assert stamps.is_report_current(folder), mend
    for root in stamps.real_presets(folder):
        assert stamps.is_current(root / stamps.STAMP, stamps.preset_state(root), root), mend


@pytest.mark.parametrize("preset", MEASURED_WITH)
@pytest.mark.slow
def test_a_fresh_clone_without_data_only_renders_them(preset, tmp_path):
    """A change to a preset or a default that would orphan a measurement fails here."""
    config = MEASURED_WITH[preset]
    committed, root = REPOSITORY / "results" / preset, tmp_path / config["preset"]
    root.mkdir()
    for name in ("measurements", "run.json"):
        (root / name).symlink_to(committed / name)
    folders = {"results_dir": tmp_path, "data_dir": tmp_path / "data"}
    plan = planned(settings(offline=True, **config, **folders))
    assert plan.chosen
    (render,) = (job.spec for job in plan.jobs.values())
    stored = json.loads((root / "run.json").read_text())
    assert all(stored[key] == render.run[key] for key in ("preset", "toy_data", "tolerance"))


@pytest.mark.parametrize("preset", ["standard", "paper"])
@pytest.mark.slow
def test_they_do_not_stop_a_plain_run_of_a_preset(preset, tmp_path):
    plan = planned(settings(preset=preset, results_dir=REPOSITORY / "results", data_dir=tmp_path))
    assert len(plan.jobs) > 100
