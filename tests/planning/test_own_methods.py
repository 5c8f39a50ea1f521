"""A user's losses, checkpoints and tuning set, from the settings to the stored scores."""

from pathlib import Path

import pytest
import torch

import toys
from oodrepro.config.specs import NetworkSpec, ScoringSpec, TrainingSpec
from oodrepro.core.errors import UserError
from oodrepro.formats.weights import load_network
from oodrepro.measurements import load_measurements
from oodrepro.networks.backbones import ARCHITECTURES
from own_files import photographs, save_folders
from runs import perform, planned, specs

CODE = """
import torch
from torch import nn


class Smoothed:
    def __init__(self, share=0.0):
        self.share = share

    def __call__(self, logits, labels):
        assert labels.min().item() >= 0
        return nn.functional.cross_entropy(logits, labels, label_smoothing=self.share)


class OnFeatures(nn.Module):
    def forward(self, logits, labels, features): ...


class Learned(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(1))


class Channel:
    reads = "hidden"

    def __init__(self, model, index=0):
        self.index = index

    def score(self, hidden):
        return hidden[:, self.index]


def first(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Conv2d(3, 4, 8, 8), nn.ReLU(), nn.Flatten(), nn.Linear(64, 10))


def second():
    return first(1)
"""
SMALL = {
    "datasets": "cifar10",
    "backbones": "resnet34",
    "methods": "msp",
    "negatives": "svhn",
    "splits": {"train": 64, "held_out": 20, "validation": 20, "test": 20},
    "classifiers": {"resnet34": {"epochs": 1, "width": 0.03}},
}


@pytest.fixture(autouse=True)
def _users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    Path("mine.py").write_text(CODE)


def plan(target="leaderboard", **config):
    return planned(toys.settings(**SMALL | config), target)


def pending(made):
    return {cell for spec in specs(made, ScoringSpec) for cell in spec.cells}


def measured():
    return [each.description for each in load_measurements(Path("results/demo"))]


def test_a_loss_is_trained_as_cross_entropy_is_and_its_weights_run_no_code(monkeypatch):
    monkeypatch.setitem(ARCHITECTURES, "resnet34", toys.shallow)
    losses = {"same": "mine.py:Smoothed", "smooth": {"code": "mine.py:Smoothed"}}
    losses["smooth"]["settings"] = {"share": 0.5}
    perform(first := plan(own={"losses": losses}))
    weights = {d.cell.backbone: d.provenance.classifier.fingerprint for d in measured()}
    assert weights["resnet34"] == weights["resnet34+same"] != weights["resnet34+smooth"]
    assert len(measured()) == 6
    assert not pending(plan(own={"losses": losses}))

    Path("mine.py").write_text(CODE.replace("self.share)", "self.share / 2)"))
    assert {c.backbone for c in pending(plan(own={"losses": losses}))} == weights.keys() - {
        "resnet34"
    }
    Path("mine.py").write_text("raise SystemExit")
    for spec in specs(first, TrainingSpec):
        assert load_network(first.layout.weights(spec), toys.CPU)(torch.rand(1, 3, 32, 32)).any()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("mine.py:OnFeatures", "needs features"),
        ("mine.py:Learned", "has parameters of its own"),
        ("pytorch_ood.loss:OutlierExposureLoss", "needs outlier images"),
        ("pytorch_ood.loss:CenterLoss", "needs distances"),
    ],
)
def test_a_loss_that_needs_more_is_refused_before_any_training(code, cause):
    if code.startswith("pytorch_ood"):
        pytest.importorskip("pytorch_ood")
    with pytest.raises(UserError, match=f"{code} {cause}"):
        plan(own={"losses": {"mine": code}})


def test_a_loss_is_not_compared_with_a_released_classifier():
    with pytest.raises(UserError, match="backbones=resnet34"):
        plan(own={"losses": {"mine": "mine.py:Smoothed"}}, preset="reference", backbones="")


def test_several_checkpoints_are_seeds_and_one_is_said_to_be_none():
    made = plan(own={"classifiers": {"net": ["mine.py:first", "mine.py:second"]}}, backbones="net")
    assert len({(spec.seed, spec.fingerprint) for spec in specs(made, NetworkSpec)}) == 2
    assert [spec.options["model"][8:] for spec in specs(made, NetworkSpec)] == ["first", "second"]
    made = plan(own={"classifiers": {"net": "mine.py:first"}}, backbones="net", seeds="0,1")
    assert "net is one checkpoint" in "".join(made.notes)


def test_a_list_is_searched_on_a_folder_that_is_not_tested():
    save_folders(Path("photos"), photographs(24))
    own = {
        "detectors": {"mine": {"code": "mine.py:Channel", "settings": {"index": [5, 6]}}},
        "classifiers": {"net": "mine.py:first"},
        "negatives": {"photos": "photos"},
    }
    config = {"own": own, "backbones": "net", "methods": "mine,odin", "tune_on": "photos"}
    whole = plan("compare", **config | {"negatives": ""}).chosen
    assert "photos" not in {cell.negative for cell in whole}
    perform(plan(**config))
    found = {d.cell.method: d for d in measured() if d.cell.negative}
    assert {d.cell.validation for d in found.values()} == {"on_photos"}
    assert found["mine"].details["chosen"]["index"] in (5, 6)
    assert not pending(plan(**config))
    next(Path("photos").rglob("*.png")).unlink()
    assert {cell.method for cell in pending(plan(**config))} == {"mine", "odin"}
    with pytest.raises(UserError, match="both tune_on and negatives"):
        plan(**config | {"negatives": "photos"})


def test_no_copy_of_the_tuning_set_is_tested():
    config = {"preset": "quick", "methods": "odin", "negatives": "", "datasets": ""}
    cells = [cell for cell in plan(tune_on="tinyimagenet_crop", **config).chosen if cell.negative]
    assert not [cell for cell in cells if "tiny" in cell.negative]
    cells = [cell for cell in plan(tune_on="svhn", **config).chosen if cell.negative]
    assert {cell.validation for cell in cells if cell.in_dist == "svhn"} == {"adversarial"}


def test_ranking_a_detector_measures_nobody_elses():
    own = {"detectors": {"mine": "mine.py:Channel"}}
    made = planned(toys.settings(preset="reference", own=own), "leaderboard")
    assert {cell.method for cell in pending(made) if cell.negative} == {"mine"}
    assert not specs(made, TrainingSpec)
    assert "copy results/reference from a clone" in "".join(made.notes)
