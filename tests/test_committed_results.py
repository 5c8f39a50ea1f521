"""What lies under `results/` in the repository."""

import json
import subprocess

import pytest

from runs import planned
from toys import REPOSITORY, settings

LIMITS_MB = {"reference": 45, "standard_lee": 40, "paper": 40}
MEASURED_WITH = {
    "reference": {"preset": "reference"},
    # Not in `results/standard`, where it would stop every run with that preset's own settings.
    "standard_lee": {"preset": "standard", "protocol": "lee", "released": "densenet100"},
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


def test_no_report_shows_a_data_sets_images():
    reports = [p for preset in LIMITS_MB for p in committed_sizes(preset) if p.endswith(".html")]
    assert reports
    for path in reports:
        has_pictures = 'class="strip"' in git("show", f"HEAD:{path}")
        assert not has_pictures, f"Render {path} with `oodrepro report --no-pictures`."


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
