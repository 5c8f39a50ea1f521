"""Snakemake's own options, on a finished slice of the demo."""

import re
import shutil
from collections import Counter

import pytest
from filelock import FileLock

from oodrepro.measurements import measurement_paths
from runs import SLICE, files_under, rules_in, snakemake

pytestmark = pytest.mark.slow


def test_the_dag_shows_every_job_of_a_run_that_measures_anew(left_alone):
    dot = snakemake(left_alone, "compare", "--dag", config=[*SLICE, "remeasure=true"])
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    assert {f"{rules[a]} {rules[b]}" for a, b in re.findall(r"(\d+) -> (\d+)", dot)} == {
        *("prepare train", "prepare attack", "prepare score", "train attack", "train score"),
        *("attack score", "check score", "score render", "render compare"),
    }


def test_without_its_work_folder_a_run_only_renders(copy):
    root = copy / "results/demo"
    kept = files_under(root / "measurements")
    snakemake(copy, "compare", "--delete-all-output", config=[*SLICE, "remeasure=true"])
    assert not list(root.glob("work/**/*.safetensors"))
    shutil.rmtree(root / "work")
    assert rules_in(snakemake(copy, "compare", config=SLICE)) == ["compare", "render"]
    assert files_under(root / "measurements") == kept


def test_a_second_run_at_once_is_refused(copy):
    with FileLock(copy / "results/demo/work/run.lock"):
        output = snakemake(copy, "dvn_table2", config=SLICE, succeeds=False)
    assert "Another run is writing to results/demo" in output
    assert not (copy / "results/demo/tables/dvn_table2.csv").exists()


def test_remeasure_uses_the_weights_and_attacks_of_a_folder_with_any_name(copy):
    root = (copy / "results").rename(copy.with_name("2027_01")) / "demo"
    before, config = files_under(root), [*SLICE, "data_dir={odd} name", "remeasure=true"]
    output = snakemake(
        copy.parent, "compare", config=[*config, "results_dir=2027_01", "replace=false"]
    )
    assert Counter(rules_in(output)) == Counter(check=1, score=2, render=1, compare=1)
    assert all(path.stat().st_mtime_ns > before[path] for path in measurement_paths(root))

    # Outside the working folder, too.
    next(root.glob("work/attacks/**/*.npz")).write_text("cut short")
    output = snakemake(copy, "compare", config=[*config, "results_dir=../2027_01"])
    assert "attack" in rules_in(output)
    assert sorted(path.name for path in copy.parent.glob("[!.]*")) == ["2027_01", "copy"]
