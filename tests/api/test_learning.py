"""A verifier that has learned nothing is not saved."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import oodrepro
from oodrepro import UserError, Verifier
from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.detectors.verification import Verification
from oodrepro.guard import learning, making
from oodrepro.training.objective import Examples
from past import inputs

IMAGES, LABELS = inputs.labelled("train", 90)


FORMAT_1 = Path(__file__).parents[1] / "past/format1/verifiers/dvn"


class Constant:
    def __init__(self, model):
        pass

    def score(self, images):
        return torch.ones(len(images))


class Fickle(Constant):
    def score(self, images):
        return torch.rand(len(images))


@pytest.fixture(autouse=True)
def _with_any_model(monkeypatch):
    monkeypatch.setattr("oodrepro.guard.own_model._LEAST_SKILL", -1)


def fit(folder, images, labels=LABELS, **options):
    np.savez(folder / "train.npz", x=images, y=labels)
    usual = {"method": "feature_verifier_blackbox", "epochs": 1, "calibration": "split"}
    oodrepro.fit(folder / "train.npz", folder / "v", **usual | options)
    return folder / "v"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("images", "options", "finding"),
    [
        (IMAGES[np.random.default_rng(0).permutation(90)], {}, "no better than chance"),
        (inputs.strange(90), {"method": "energy", "model": inputs.model()}, "images of noise"),
        (IMAGES, {"method": Constant, "model": inputs.model()}, "the same score"),
        (IMAGES, {"method": Fickle, "model": inputs.model()}, "differently each time"),
    ],
)
def test_it_is_refused_and_the_earlier_file_stays(tmp_path, images, options, finding):
    earlier = shutil.copy(FORMAT_1, tmp_path / "v").read_bytes()
    with pytest.raises(UserError, match=finding):
        fit(tmp_path, images, **options)
    assert (tmp_path / "v").read_bytes() == earlier


@pytest.mark.slow
def test_a_distance_that_rejects_noise_is_saved_with_a_warning(tmp_path, caplog):
    model = nn.Sequential(nn.Flatten(), nn.Linear(768, 32), nn.ReLU(), nn.Linear(32, 3))
    flat = IMAGES[np.random.default_rng(0).permutation(90), :1, :1].repeat(16, 1).repeat(16, 2)
    assert fit(tmp_path, flat, method="knn", model=model.eval()).exists()
    assert "knn is weak: it tells the classes apart no better" in caplog.text


class Table(Verification):
    def verify(self, pairs):
        return pairs.images.gather(1, pairs.targets[:, None])[:, 0].numpy()


@pytest.mark.parametrize("shares", [(0.5, 0.5, 0), (0.8, 0.1, 0.1)])
def test_chance_passes_for_knowledge_once_in_twenty_even_if_one_class_is_most(shares):
    generator = np.random.default_rng(0)

    def passes(skill):
        labels = generator.choice(3, 60, p=shares)
        scores = generator.normal(size=(60, 3)) + 4 * np.array(shares) + skill * np.eye(3)[labels]
        pairs = Examples(*map(torch.tensor, (scores, labels)))
        return learning.knows_labels(learning.label_leads(Table(None), pairs))

    assert np.mean([passes(0) for _ in range(200)]) < 0.1
    assert np.mean([passes(4) for _ in range(20)]) > 0.9


@pytest.mark.slow
def test_an_old_verifier_of_blackened_images_accepts_no_more_of_them(tmp_path, monkeypatch):
    monkeypatch.setattr(making, "require_fit_to_guard", lambda *_, **__: None)
    path, noise = fit(tmp_path, inputs.strange(90) >> 4), inputs.strange(100)[90:]
    header, tensors = load_tensors(path, "verifier")
    del header["verifier"]["depth"]
    save_tensors(path, "verifier", header, tensors)
    verdicts = Verifier(path).check(noise.astype(np.uint16) << 4)
    assert all("only 12 of its 16 bits" in verdict.reason for verdict in verdicts)
