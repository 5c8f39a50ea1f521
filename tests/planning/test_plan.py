import subprocess
import sys
from collections import Counter
from pkgutil import resolve_name

import numpy as np
import pytest

import toys
from oodrepro.config.specs import (
    AttackSpec,
    DownloadSpec,
    ImagesSpec,
    NetworkSpec,
    ScoringSpec,
)
from oodrepro.core.errors import UserError
from oodrepro.data.splits import train_and_held_out, validation_and_test
from oodrepro.methods.records import METHODS, ON_REQUEST
from oodrepro.papers.registry import ARTEFACTS, published
from runs import planned, specs


@pytest.fixture
def plan(tmp_path):
    def make(*targets, preset="quick", **config):
        folders = {"results_dir": tmp_path / "results", "data_dir": tmp_path / "data"}
        return planned(toys.settings(preset=preset, **folders, **config), *targets)

    return make


def names(plan, kind):
    return {spec.name for spec in specs(plan, kind)}


def supply(tmp_path, *splits):
    for split in splits:
        path = tmp_path / "data" / f"{split}.npz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, x=[])


def test_the_paper_preset_measures_all_866_rows_with_three_seeds(plan):
    measured = Counter(
        cell for spec in specs(plan(preset="paper"), ScoringSpec) for cell in spec.cells
    )
    assert [measured[row.cell] for row in published()] == [3] * 866


def test_the_demo_runs_every_method_on_generated_sets(plan):
    demo = plan(preset="demo", offline=True)
    assert {cell.method for cell in demo.chosen} == set(METHODS) - set(ON_REQUEST)
    assert not demo.selection.unavailable
    assert all(plan(name, preset="demo").chosen for name in ARTEFACTS)


def test_every_address_names_a_class(plan):
    demo = plan(preset="demo")
    addresses = {spec.objective for spec in specs(demo, NetworkSpec)}
    addresses |= {m.detector for spec in specs(demo, ScoringSpec) for m in spec.methods.values()}
    assert all(isinstance(resolve_name(address), type) for address in addresses)


def test_a_table_builds_only_what_it_needs(plan):
    table = plan("dvn_table5")
    assert names(table, NetworkSpec) == {"cross_entropy", "dvn", "dvn_no_disentanglement"}
    assert names(table, ImagesSpec) == {"cifar10", "svhn"}
    assert not specs(table, AttackSpec)


def test_one_verifier_serves_every_classifier(plan):
    networks = specs(plan(datasets=["cifar10"], methods=["dvn"]), NetworkSpec)
    assert sorted(spec.backbone for spec in networks) == ["", "densenet100", "resnet34"]


def test_narrowing_keeps_the_attack_that_a_baseline_is_tuned_on(plan):
    narrow = plan(datasets="svhn", backbones="resnet34", methods="lid", negatives="cw_noisy_twins")
    assert {cell[2:4] for cell in narrow.chosen} == {("cw", "lid"), ("", "cross_entropy")}
    assert names(narrow, AttackSpec) == {"cw", "fgsm"}
    assert not any(spec.recipe.flip for spec in specs(narrow, NetworkSpec))


@pytest.mark.parametrize(
    ("change", "rerun"),
    [
        ({"odin": {"steps": [0.1]}}, {"score/odin"}),
        ({"dvn": {"score": {"samples": 7}}}, {"score/dvn"}),
        ({"dvn": {"network": {"latent": 7}}}, {"train/dvn", "score/dvn"}),
        ({"attacks": {"fgsm": {"step": 0.1}}}, {"attack/fgsm", "score/odin"}),
        ({"tolerance": 5, "device": "cpu", "threads": 2, "lid": {"references": 95}}, set()),
    ],
)
def test_a_setting_renames_only_the_jobs_that_depend_on_it(change, rerun, plan):
    narrow = {
        "datasets": "cifar10",
        "backbones": "resnet34",
        "methods": "msp,odin,dvn",
        "negatives": "svhn",
    }

    def keys(made):
        kinds = {"train": NetworkSpec, "attack": AttackSpec, "score": ScoringSpec}
        found = ((rule, spec) for rule, kind in kinds.items() for spec in specs(made, kind))
        return {(f"{rule}/{getattr(s, 'group', None) or s.name}", s.key) for rule, s in found}

    assert {name for name, _ in keys(plan(**narrow, **change)) - keys(plan(**narrow))} == rerun


def test_offline_a_missing_set_is_left_out_and_a_stand_in_is_taken(plan, tmp_path):
    supply(tmp_path, "cifar10/train", "cifar10/test", "tinyimagenet_rebuilt/test")
    offline = plan("dvn_table2", offline=True)
    assert {cell[::2][:2] for cell in offline.chosen} == {("cifar10", "tinyimagenet_rebuilt")}
    assert "LSUN_resize.tar.gz" in str(offline.selection.unavailable)
    assert str(tmp_path) not in str(offline.selection.unavailable)
    assert "tinyimagenet_rebuilt" not in names(plan("dvn_table2"), ImagesSpec)
    supply(tmp_path, "tinyimagenet_resize/test")
    assert {cell.negative for cell in plan("dvn_table2", offline=True).chosen} == {
        "tinyimagenet_resize"
    }


def test_planning_imports_no_torch():
    code = "import sys, oodrepro.workflow.run; print(bool({'torch', 'pandas'} & {*sys.modules}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("limit", [None, 30])
def test_splits_never_overlap(limit):
    fit, held_out = train_and_held_out("set", 100, 20, limit)
    validation, test = validation_and_test("set", 100, 20, limit)
    assert list(validation) == list(range(20))
    for reserved, rest in ((held_out, fit), (validation, test)):
        assert len({*reserved, *rest}) == len(reserved) + len(rest) == 20 + (limit or 80)


def test_a_set_too_small_for_its_splits_is_refused():
    with pytest.raises(UserError, match=r"isun has 500 images.*splits\.validation"):
        validation_and_test("isun", 500, 1000, None)


def test_caps_lower_the_samples_of_their_own_set_alone(plan):
    caps = {"svhn": {"train": 300, "validation": 50, "test": 5000, "attacked": 40}}
    capped = plan(preset="standard", caps=caps, splits={"test": 900}, negatives="bim")
    samples = {
        spec.classifier.in_dist: (
            *(spec.classifier.train, spec.splits.validation, spec.splits.test, spec.images),
        )
        for spec in specs(capped, AttackSpec)
    }
    assert samples["svhn"] == (300, 50, 900, 40)
    assert samples["cifar10"] == (None, 1000, 900, None)


@pytest.mark.parametrize(
    ("caps", "nearest"), [({"svnh": {"test": 50}}, "svhn"), ({"mnist": {"tset": 50}}, "test")]
)
def test_a_mistyped_cap_is_refused(plan, caps, nearest):
    with pytest.raises(UserError, match=rf"Did you mean '[\w.]*{nearest}'"):
        plan(caps=caps)


def test_two_targets_measure_a_cell_that_both_want_once(plan):
    both = plan("dvn_table5", "dvn_table6")
    cells = [cell for spec in specs(both, ScoringSpec) for cell in spec.cells]
    assert sorted(cells) == both.chosen
    first, second = (set(both.jobs[path].inputs) for path in both.needed)
    assert len(first) == len(second) == 2
    assert len(first & second) == 1


@pytest.mark.parametrize("backbone", ["densenet100", "resnet34"])
def test_a_users_folder_that_is_named_meets_the_named_backbone(plan, tmp_path, backbone):
    (tmp_path / "photos").mkdir()
    own = {"negatives": {"photos": tmp_path / "photos"}}
    made = plan(own=own, backbones=backbone, methods="msp", negatives="photos,svhn")
    tested = {cell.in_dist for cell in made.chosen if cell.negative == "photos"}
    assert tested == {"cifar10", "cifar100", "svhn"}


@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"backbones": "vgg13", "negatives": "isun,bim"}, "negatives=bim"),
        ({"backbones": "vgg13", "methods": "msp,lid"}, "methods=lid"),
        ({"backbones": "vgg13,resnet34", "methods": "dvn"}, "backbones=vgg13"),
        ({"datasets": "cifar10,cifar100", "backbones": "vgg13"}, "datasets=cifar100"),
    ],
)
def test_a_name_that_no_cell_answers_is_refused(plan, config, name):
    with pytest.raises(UserError, match=f"No cell of report is left that has {name}\\."):
        plan(**config)


def test_a_table_names_what_it_has_no_place_for(plan):
    notes = plan("dvn_table5", negatives="svhn,bim").notes
    assert list(notes) == ["No cell of dvn_table5 is left that has negatives=bim."]


def test_only_what_is_trained_here_gets_several_seeds(plan):
    config = {"datasets": "cifar10", "methods": "msp,dvn", "negatives": "svhn", "seeds": "1,2"}
    seeds = Counter(
        (cell.backbone, cell.method, spec.classifier.seed)
        for spec in specs(plan("compare", preset="reference", **config), ScoringSpec)
        for cell in spec.cells
    )
    assert [s for b, m, s in seeds if (b, m) == ("densenet100", "msp")] == [0]
    assert [s for b, m, s in seeds if (b, m) == ("densenet100", "dvn")] == [1, 2]
    assert [s for b, m, s in seeds if (b, m) == ("resnet34", "msp")] == [1, 2]


def test_whatever_needs_the_network_is_fetched_before_the_jobs_that_read_it(plan):
    made = plan("pretrained_harmless", preset="reference")
    waits = {
        earlier.name: job.spec
        for job in made.jobs.values()
        for path in job.inputs
        if isinstance(earlier := made.jobs[path].spec, DownloadSpec)
    }
    assert waits.keys() == {"densenet_cifar10.pth", "hf://facebook/dinov2-small"}
    assert isinstance(waits["densenet_cifar10.pth"], NetworkSpec)
    assert isinstance(waits["hf://facebook/dinov2-small"], ScoringSpec)
