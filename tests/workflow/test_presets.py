"""Runs of the real DAG that need no finished demo: plans, refusals and real images."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import toys
from runs import files_under, rules_in, snakemake

pytestmark = pytest.mark.slow

SHEETS = toys.REPOSITORY.parent / "shared/data"
UNTRACKED = {"work", "logs", "tables", "figures", "compared"}
LOCAL = shutil.ignore_patterns(*UNTRACKED)


def test_the_paper_preset_has_a_dag_without_any_data(tmp_path):
    output = snakemake(tmp_path, "all", "--dry-run", config=["preset=paper"])
    assert {"prepare", "train", "attack", "score", "render"} <= set(rules_in(output))
    assert not (tmp_path / "results").exists()


def test_a_fresh_clone_prints_a_table_and_refuses_other_settings(tmp_path):
    root = shutil.copytree(
        toys.REPOSITORY / "results/reference", tmp_path / "results/reference", ignore=LOCAL
    )

    def tracked():
        files = (path for path in root.rglob("*.*") if UNTRACKED.isdisjoint(path.parts))
        return {path: path.read_bytes() for path in files}

    before, config = tracked(), ["preset=reference", "offline=True"]
    output = snakemake(tmp_path, "dvn_table3", config=config)
    assert rules_in(output) == ["dvn_table3", "render"]
    assert re.search(r"(?s)DVN, Table 3.*CIFAR-10, DenseNet-100 +KD\+PU .* \d\d\.\d\d", output)
    assert tracked() == before
    before = files_under(root)

    words = [sys.executable, "-m", "oodrepro", "run", "dvn_table3", "--config", "preset=reference"]
    refused = subprocess.run(
        [*words, "offline=True", "splits={test: 500}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert refused.returncode == 2
    assert re.search(r"Error: This run would replace \d+ measurements", refused.stderr)
    assert files_under(root) == before


@pytest.mark.parametrize(
    ("target", "config", "nearest"),
    [("all", ["methds=msp"], "methods"), ("dvn_tabel6", [], "dvn_table6")],
)
def test_a_mistyped_key_or_target_is_refused_before_any_work(tmp_path, target, config, nearest):
    output = snakemake(tmp_path, target, config=config, succeeds=False)
    assert f"Did you mean '{nearest}'?" in output
    assert "Traceback" not in output
    assert not (tmp_path / "results").exists()


def test_a_set_that_cannot_be_had_stops_the_run_unless_it_is_offline(tmp_path):
    config = ["preset=quick", "datasets=cub200", "negatives=mismatched_captions"]
    output = snakemake(tmp_path, "dvn_table8", config=config, succeeds=False)
    assert re.search(r"captions of cub200 are missing.*https://.*data/cub200/text_c10", output)
    snakemake(tmp_path, "compare", config=["preset=quick", "offline=True"])
    comparison = pd.read_csv(tmp_path / "results/quick/comparison.csv")
    assert list(comparison.verdict) == ["not run"] * 866
    assert comparison.reason.str.contains("was not available").all()


@pytest.mark.skipif(not SHEETS.exists(), reason="needs the real image sets")
def test_real_cifar10_against_svhn_and_a_stand_in(tmp_path):
    sets = ["cifar10", "svhn", "tinyimagenet_rebuilt"]
    subprocess.run([sys.executable, SHEETS / "unpack", tmp_path / "data", *sets], check=True)
    config = [
        *("preset=quick", "offline=True", "threads=1", "datasets=cifar10", "backbones=resnet34"),
        *("methods=mahalanobis", "negatives=svhn,tinyimagenet_resize"),
        "splits={train: 1000, held_out: 100, validation: 100, test: 200}",
        "classifiers={resnet34: {width: 0.125, epochs: 2}}",
        "mahalanobis={steps: [0]}",
    ]
    snakemake(tmp_path, "compare", config=config)
    rows = pd.read_csv(tmp_path / "results/quick/comparison.csv").query("verdict != 'not run'")
    aurocs = rows.query("metric == 'auroc' and validation == 'ood'").set_index("negative")
    # Two epochs on 1,000 images promise no more than to beat chance clearly.
    assert (aurocs.measured > 56).all()
    assert "partial set" in aurocs.deviations["svhn"]
    assert "stand-in" in aurocs.deviations["tinyimagenet_resize"]
