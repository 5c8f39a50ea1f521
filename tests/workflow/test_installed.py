"""The wheel, used from a folder that has no checkout."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from toys import REPOSITORY

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs the installed command. Only the dependencies come from this environment."""
    folder = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", folder, REPOSITORY], check=True)
    (wheel,) = folder.glob("*.whl")
    subprocess.run([*pip, "install", *offline, "--target", folder / "site", wheel], check=True)

    def oodrepro(where, *arguments):
        result = subprocess.run(
            [folder / "site/bin/oodrepro", *arguments],
            cwd=where,
            env=os.environ | {"PYTHONPATH": str(folder / "site")},
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]
        return result.stdout + result.stderr

    return oodrepro


def test_an_empty_folder_plans_the_whole_demo_with_the_wheels_own_files(installed, tmp_path):
    output = installed(tmp_path, "run", "--dry-run")
    assert "rule render" in output
    assert "oodrepro/snakemake/profiles/default" in output
    assert str(REPOSITORY) not in output.replace(sys.prefix, "")


def test_the_examples_join_the_benchmark_through_config_yaml(installed, tmp_path):
    ignored = shutil.ignore_patterns("results", ".*")
    shutil.copytree(REPOSITORY / "examples", tmp_path, ignore=ignored, dirs_exist_ok=True)
    subprocess.run([sys.executable, "make_inputs.py"], cwd=tmp_path, check=True)
    installed(tmp_path, "run", "compare")
    metrics = pd.read_csv(tmp_path / "results/demo/metrics.csv").query("metric == 'auroc'")
    assert set(zip(metrics.backbone, metrics.method, metrics.negative, strict=True)) == {
        (backbone, method, negative)
        for backbone in ("resnet34", "small_net")
        for method in ("msp", "nearest_mean")
        for negative in ("photographs", "portrait_patches")
    }
    assert set(metrics.query("negative == 'photographs'").negatives) == {50}
    assert metrics.query("method == 'nearest_mean'").value.mean() > 70
    assert "photographs" in (tmp_path / "results/demo/tables/own_auroc.md").read_text()
    assert "Nearest mean minus MSP" in (tmp_path / "results/demo/tables/leaderboard.md").read_text()

    with (tmp_path / "detector.py").open("a") as code:
        code.write("NearestMean.reads = 'images'\n")
    (tmp_path / "photographs/0.png").unlink()
    planned = installed(tmp_path, "run", "compare", "--dry-run")
    assert "nearest_mean.seed0" in planned
    assert "images/photographs/test.npz" in planned
    assert "rule train" not in planned
