"""Every job of the demo, run as a user runs it, on fewer images."""

import shutil

import pandas as pd
import pytest

from oodrepro.methods.records import METHODS, ON_REQUEST
from oodrepro.papers.registry import ARTEFACTS
from runs import logs_of, rules_in, snakemake

pytestmark = pytest.mark.slow

# Only images that are classified correctly are attacked, so two classifiers must still learn.
FEWER = (
    "splits={train: 256, held_out: 40, validation: 24, test: 24}",
    "classifiers={resnet34: {epochs: 12}, densenet100: {epochs: 6}}",
    "attacks={images: 24, deepfool: {steps: 3}, adaptive_pgd: {steps: 2}}",
    "pretrained_verifier={tested: 20, attack: {steps: 1}}",
)


def changed_times(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    return folder, snakemake(folder, "all", config=FEWER)


@pytest.fixture
def demo(demo_run):
    """The finished demo's folder, put back as it was after each test."""
    folder = demo_run[0]
    shutil.copytree(folder, saved := folder.with_name("saved"))
    yield folder
    shutil.rmtree(folder)
    saved.rename(folder)


def test_the_demo_measures_every_method_and_renders_everything(demo_run):
    folder, output = demo_run
    root = folder / "results/demo"
    metrics = pd.read_csv(root / "metrics.csv", keep_default_na=False)
    assert set(metrics.method) == set(METHODS) - set(ON_REQUEST)
    assert metrics.value.between(0, 100).all()
    assert not metrics.duplicated(list(metrics.columns[:6])).any()
    assert list(pd.read_csv(root / "comparison.csv").verdict) == ["not run"] * 866
    for artefact in ARTEFACTS.values():
        assert all((root / file).stat().st_size for file in artefact.files)
    assert not [table for table in (root / "tables").iterdir() if "not run" in table.read_text()]
    assert "AUROC" in output
    assert len(output.splitlines()) < 200
    assert "Mixed slices" not in output
    costs = pd.read_csv(root / "costs.csv")
    assert set(costs.query("rule == 'score'").name) == set(METHODS) - set(ON_REQUEST)
    assert (costs.seconds >= 0).all()
    page = (root / "report.html").read_text()
    for gallery in ("DVN: accepted and rejected", "CW beside its originals", "s reconstructions"):
        assert gallery in page
    assert len(list((root / "logs/train").rglob("*.log"))) == len(list(root.rglob("*.safetensors")))


def test_a_second_run_has_nothing_to_do(demo):
    assert "Nothing to be done" in snakemake(
        demo, "all", config=[*FEWER, "device=cpu", "threads=2"]
    )


def test_only_changed_and_damaged_cells_are_measured_again_and_nothing_is_trained(demo):
    def other_rows():
        return pd.read_csv(demo / "results/demo/metrics.csv").query("method != 'lid'")

    damaged = next(demo.rglob("vgg13/dirichlet/pagoda_patches.none.seed0.npz"))
    damaged.write_bytes(damaged.read_bytes()[:100])
    (demo / "results/demo/work/images/digits/train.npz").unlink()
    weights = {path: path.read_bytes() for path in demo.rglob("*.safetensors")}
    before, rows = changed_times(demo, "*.seed0.npz"), other_rows()
    output = snakemake(demo, "compare", config=[*FEWER, "lid={neighbours: [20]}"])
    after = changed_times(demo, "*.seed0.npz")
    assert {path for path in after if after[path] != before[path]} == {
        damaged,
        *(path for path in before if path.parent.name == "lid"),
    }
    assert "prepare" in rules_in(output)
    assert "already up to date" in logs_of(demo)
    assert {path: path.read_bytes() for path in demo.rglob("*.safetensors")} == weights
    pd.testing.assert_frame_equal(other_rows(), rows)
