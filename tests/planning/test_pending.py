"""What is left to do beside a committed slice, with headers in place of weights and images."""

import os
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

import toys
from oodrepro.config.specs import AttackSpec, ImagesSpec, NetworkSpec, ScoringSpec
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError
from oodrepro.core.storage import encode_header, load_arrays, save_arrays
from oodrepro.measurements import load_measurement, measurement_path, measurement_paths
from oodrepro.methods.revisions import REVISIONS
from oodrepro.workflow.jobs import prepare, render
from oodrepro.workflow.jobs.score import _is_pending
from runs import files_under, planned, specs

COMMITTED = toys.REPOSITORY / "results/reference"
MSP = Cell("cifar10", "densenet100", "svhn", "msp", "none")
LID = Cell("cifar10", "densenet100", "bim", "lid", "adversarial")
# Three methods against two negatives, and the classifier's accuracy.
SEVEN = {
    "datasets": "cifar10",
    "backbones": "densenet100",
    "methods": "msp,lid,dvn",
    "negatives": "svhn,bim",
}


@pytest.fixture
def root(tmp_path):
    for method in ("cross_entropy", "msp", "lid", "dvn"):
        folder = f"measurements/cifar10/densenet100/{method}"
        shutil.copytree(COMMITTED / folder, tmp_path / "reference" / folder)
    shutil.copy(COMMITTED / "run.json", tmp_path / "reference")
    return tmp_path / "reference"


@pytest.fixture
def plan(root):
    def make(target="report", **config):
        folders = {"results_dir": root.parent, "data_dir": root.parent / "data"}
        return planned(toys.settings(preset="reference", **SEVEN | folders | config), target)

    return make


def names(plan, kind):
    return {spec.name for spec in specs(plan, kind)}


def pending(plan):
    return {cell for spec in specs(plan, ScoringSpec) for cell in spec.cells}


def rules(plan):
    return [path.parent.name for path in plan.jobs]


def made(root, cell=MSP):
    return load_measurement(measurement_path(root, cell, 0)).description.provenance


def hold(plan, **changes):
    """Put the committed classifier and its images on disk, but for `changes` to its record."""
    layout, provenance = plan.layout, made(plan.layout.root)
    weights = layout.weights(plan.specs.scoring([MSP])[0].classifier)
    header = encode_header("weights", {"record": provenance.classifier.model_dump() | changes})
    weights.parent.mkdir(parents=True, exist_ok=True)
    save_file({}, weights, {"header": header})
    for data in (provenance.classifier.data, *provenance.data):
        save_arrays(path := layout.images(data.name, data.split), "images", data.model_dump(), {})
        path.with_suffix(".sources").write_text("{}")


def supply(root, split, value=0):
    path = root.parent / "data" / f"{split}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez(path, x=np.full((4, 32, 32, 3), value, np.uint8), y=np.arange(4))
    return path


@pytest.mark.parametrize("offline", [False, True])
@pytest.mark.parametrize("has_data", [False, True])
def test_stored_cells_need_nothing(plan, root, offline, has_data):
    for split in ("cifar10/train", "cifar10/test", "svhn/test") if has_data else ():
        supply(root, split)
    before = files_under(root)
    left = plan(offline=offline)
    assert (len(left.chosen), rules(left)) == (7, ["render"])
    assert files_under(root) == before


def test_a_cell_keeps_its_stand_in_until_the_official_set_is_named(plan, root):
    stand_in, official = (MSP._replace(negative=f"tinyimagenet_{n}") for n in ("rebuilt", "resize"))
    measurement_path(root, official, 0).unlink(missing_ok=True)
    shutil.copy(measurement_path(root, MSP, 0), measurement_path(root, stand_in, 0))
    assert stand_in in plan(methods="msp", negatives="").chosen
    assert pending(plan(methods="msp", negatives=official.negative)) == {official}


def test_offline_a_cell_waits_for_its_data_and_says_so(plan, root):
    measurement_path(root, MSP, 0).unlink()
    left = plan(offline=True)
    assert not pending(left)
    assert "lack of: cifar10, densenet_cifar10.pth, svhn." in next(iter(left.notes))
    assert pending(plan()) == {MSP}


def test_a_new_cell_makes_only_what_it_needs_though_its_job_has_more(plan, root):
    measurement_path(root, LID, 0).write_bytes(b"damaged")
    left = plan()
    assert pending(left) == {LID}
    assert names(left, NetworkSpec) == {"cross_entropy"}
    assert names(left, AttackSpec) == {"bim", "fgsm"}
    assert names(left, ImagesSpec) == {"cifar10"}


def test_a_new_seed_leaves_the_stored_one_alone(plan):
    jobs = specs(plan(seeds="0,7"), ScoringSpec)
    assert [(job.classifier.seed, cell.method) for job in jobs for cell in job.cells] == [
        (7, "dvn")
    ] * 2


@pytest.mark.parametrize(
    ("change", "count", "example"),
    [
        ({"lid": {"references": 95}}, 2, "lid.references 100, where this run has 95"),
        ({"splits": {"test": 500}}, 7, "splits.test 3000, where this run has 500"),
        ({"released": ""}, 7, "classifier.checkpoint densenet_cifar10.pth"),
        ({"dvn": {"network": {"latent": 7}}}, 2, "verifier.latent 128"),
        ({"attacks": {"bim": {"steps": 2}}}, 3, "attack.protocol lee"),
        ({"attacks": {"fgsm": {"step": 0.1}}}, 2, "tuning attack.protocol lee"),
    ],
)
def test_other_settings_stop_the_run_unless_it_may_replace(plan, change, count, example):
    with pytest.raises(UserError, match=f"replace {count} .*{example}.*replace=true.*results_dir"):
        plan(**change)
    left = plan(replace=True, **change)
    jobs = specs(left, ScoringSpec)
    assert sum(_is_pending(cell, job, left.layout) for job in jobs for cell in job.cells) == count


@pytest.mark.parametrize(
    ("part", "count"),
    [("lee:LeeLid", 2), ("dvn:DeepVerifier", 2), ("bim", 3), ("fgsm", 2), ("cw", 0)],
)
def test_a_correction_of_our_code_outdates_the_cells_and_files_that_rest_on_it(
    plan, monkeypatch, part, count
):
    def files():
        return {path for path in plan(remeasure=True).jobs if "markers" not in path.parts}

    before = files()
    monkeypatch.setitem(REVISIONS, part, REVISIONS.get(part, 0) + 1)
    assert len(pending(plan(replace=True))) == count
    assert len(files() - before) == (part not in ("lee:LeeLid", "cw"))


def test_remeasure_takes_every_cell_that_is_asked_for(plan):
    assert len(pending(plan(remeasure=True))) == 7
    assert len(pending(plan(remeasure=True, methods="lid"))) == 3
    jobs = [job for path, job in plan(remeasure=True).jobs.items() if "score" in path.parts]
    assert {job.spec.remeasure for job in jobs} == {True}


def test_pictures_take_only_what_is_at_hand(plan):
    hold(plan())
    (pictures,) = (job.spec for path, job in plan().jobs.items() if "pictures" in path.parts)
    # DVN's weights are not there, and are not trained for its pictures.
    assert {cell.method for cell in pictures.cells} == {"msp", "lid"}
    hold(plan(), fingerprint="other")
    assert rules(plan()) == ["render"]


def test_a_job_leaves_alone_a_measurement_that_came_after_the_plan(plan, root):
    path = measurement_path(root, MSP, 0)
    aside = path.rename(root / "aside")
    (job,) = specs(left := plan(), ScoringSpec)
    assert _is_pending(MSP, job, left.layout)
    aside.rename(path)
    assert not _is_pending(MSP, job, left.layout)


def test_touched_images_are_prepared_again_and_other_pixels_stop_the_run(plan, root):
    config = {"target": "compare", "methods": "msp", "negatives": "svhn"}
    source, left = supply(root, "svhn/test"), plan(**config)
    spec, prepared = left.specs.images("svhn", "test"), left.layout.test_images("svhn")
    prepare.run(spec, left.layout)
    # The stored cell came with another copy of the set, and stays.
    assert rules(plan(**config)) == ["render"]
    header, arrays = load_arrays(path := measurement_path(root, MSP, 0), "measurement")
    header["provenance"]["data"][1] = load_arrays(prepared, "images")[0]
    save_arrays(path, "measurement", header, arrays)
    os.utime(source, (0, 0))
    left = plan(**config)
    assert (names(left, ImagesSpec), pending(left)) == ({"svhn"}, set())
    supply(root, "svhn/test", value=1)
    for _ in ("before they are prepared", "and after"):
        with pytest.raises(UserError, match=r"replace 1 measurement .*svhn/test images"):
            plan(**config)
        prepare.run(spec, left.layout)


def test_rendering_is_due_once_the_measurements_the_tolerance_or_the_files_change(plan, root):
    def rendered():
        left = plan("compare")
        render.run(left.jobs[left.needed[0]].spec, left.layout)
        assert not plan("compare").jobs

    for path in measurement_paths(root):
        if not path.name.startswith(("svhn", "bim.", "isun", "accuracy")):
            path.unlink()
    rendered()
    assert plan("compare", tolerance=1).jobs
    next(path for path in measurement_paths(root) if path.name.startswith("isun")).unlink()
    rendered()
    (root / "claims.csv").unlink()
    assert plan("compare").jobs
