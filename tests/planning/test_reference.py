"""What the preset `reference` and its settings plan."""

import numpy as np
import pytest

import toys
from oodrepro.config.specs import AttackSpec, ReleasedSpec, ScoringSpec, TrainingSpec
from oodrepro.core.errors import UserError
from oodrepro.papers.registry import ARTEFACTS
from runs import planned, specs


@pytest.fixture
def plan(tmp_path):
    def make(*targets, preset="reference", **config):
        folders = {"results_dir": tmp_path / "results", "data_dir": tmp_path}
        return planned(toys.settings(preset=preset, **folders, **config), *targets)

    return make


def attack(plan, name, in_dist="cifar100"):
    wanted = (name, in_dist, "densenet100")
    found = specs(plan, AttackSpec)
    return next(s for s in found if (s.name, s.classifier.in_dist, s.classifier.backbone) == wanted)


def method(plan, name, backbone):
    scoring = (spec for spec in specs(plan, ScoringSpec) if spec.classifier.backbone == backbone)
    return next(spec.methods[name] for spec in scoring if name in spec.methods)


def test_the_classifiers_that_nobody_released_are_trained(plan):
    def classifiers(kind, **config):
        found = specs(plan(**config), kind)
        return {(s.in_dist, s.backbone) for s in found if s.backbone}

    assert {backbone for _, backbone in classifiers(ReleasedSpec)} == {"densenet100"}
    assert classifiers(TrainingSpec) == {
        *(("cifar10", name) for name in ("resnet34", "resnet18", "vgg13")),
        *(("svhn", name) for name in ("resnet34", "vgg13", "wrn16_8")),
    }
    assert len(classifiers(ReleasedSpec, released="densenet100,resnet34")) == 6


def test_what_is_left_out_runs_when_it_is_named(plan):
    def has(subject, **config):
        return any(cell[:2] == subject for cell in plan("compare", **config).chosen)

    assert has(("cifar100", "wrn28_10"), backbones="wrn28_10")
    assert not has(("cifar100", "resnet34"), backbones="resnet34")
    assert has(("cifar100", "resnet34"), backbones="resnet34", datasets="cifar100")


def test_the_first_authors_code_decides_cutout_and_clipping(plan):
    recipes = {
        (s.name, s.backbone): s.recipe for s in specs(plan(datasets="cifar10"), TrainingSpec)
    }
    for network, expected in {
        ("dirichlet", "vgg13"): (0, 1, 1),
        ("dirichlet_released", "vgg13"): (16, 0.5, 5),
        ("dirichlet_released", "resnet18"): (16, 0.5, 1),
        ("learned_confidence", "vgg13"): (16, 0.5, 1),
    }.items():
        recipe = recipes[network]
        assert (recipe.cutout, recipe.cutout_share, recipe.clip_norm) == expected


def test_a_sets_caps_lower_its_classifiers_and_no_verifier(plan):
    made = plan(caps={"svhn": {"width": 0.2, "epochs": 3}}, datasets="svhn", methods="dvn,msp")
    sizes = {s.backbone: (s.recipe.width, s.recipe.epochs) for s in specs(made, TrainingSpec)}
    assert sizes == {"": (1, 8), "resnet34": (0.2, 3), "vgg13": (0.2, 3), "wrn16_8": (0.125, 3)}


def test_an_extra_table_is_measured_only_on_request(plan):
    reading = ARTEFACTS["dvn_readings"].cells[-1]
    assert reading in plan().chosen
    assert reading not in plan(preset="standard").chosen
    assert reading in plan("dvn_readings", preset="standard").chosen


@pytest.mark.parametrize(
    ("preset", "protocol"), [("reference", "lee"), ("paper", "lee"), ("standard", None)]
)
def test_who_follows_lee(plan, preset, protocol):
    made = plan(preset=preset)
    assert attack(made, "cw").settings.get("protocol") == protocol
    assert method(made, "odin", "resnet34").settings.get("protocol") == protocol
    assert "protocol" not in method(made, "odin", "vgg13").settings


def test_a_changed_section_keeps_its_meaning_under_lee(plan):
    made = plan(attacks={"bim": {"steps": 2}}, kd_pu={"bandwidths": [0.3]})
    assert attack(made, "bim").settings == {"step": 0.01, "steps": 2}
    assert method(made, "kd_pu", "resnet34").settings == {"bandwidths": [0.3]}


def test_one_setting_lifts_every_cap(plan):
    capped, lifted = plan(), plan(uncapped=True)
    assert [attack(capped, name).images for name in ("cw", "deepfool")] == [1000, 300]
    assert attack(capped, "deepfool", "svhn").images == 1000
    assert {(spec.images, spec.splits.test) for spec in specs(lifted, AttackSpec)} == {(None, None)}


def test_offline_a_missing_checkpoint_is_left_out_with_its_address(plan, tmp_path):
    for name in ("cifar10/train", "cifar10/test"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.savez(tmp_path / name, x=[])
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints/densenet_cifar10.pth").touch()
    made = plan("dvn_table3", offline=True, released="densenet100,resnet34")
    assert {cell[:2] for cell in made.chosen} == {("cifar10", "densenet100")}
    assert "resnet_cifar10.pth into data_dir/checkpoints" in str(made.selection.unavailable)


@pytest.mark.parametrize("key", ["released", "extra_tables", "leave_out"])
def test_a_mistyped_name_is_refused(plan, key):
    with pytest.raises(UserError, match=r"Unknown .* 'densnet'"):
        plan(**{key: "densnet"})
