"""pytorch-ood's detectors through our adapter, against that library run as its manual says."""

import inspect

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from typer.testing import CliRunner

import oodrepro
import own_files
from oodrepro import UserError
from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.tapped import TappedModel
from oodrepro.cli.main import app
from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.detectors.plugin import OwnDetector
from oodrepro.detectors.probe import Probe
from oodrepro.methods.library import ADDRESS, LIBRARY, REFUSED, WITHOUT_A_PASS
from oodrepro.training.objective import Examples
from own_files import digits, photographs, save_folders

library = pytest.importorskip("pytorch_ood.detector")
pytestmark = pytest.mark.slow

PIXELS, LABELS = digits("train", 60)
TRAIN = Examples(as_input(as_tensor(PIXELS)), torch.from_numpy(LABELS))
NEW = as_input(as_tensor(np.concatenate([digits("test", 3)[0], photographs(4)])))
ON_ONE_PIXEL = ("ASH", "ReAct", "SCALE", "VRA")


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    maps = nn.Sequential(nn.Conv2d(3, 24, 7, 3), nn.ReLU())
    made = nn.Sequential(maps, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(24, 4))
    optimiser = torch.optim.Adam(made.parameters(), 0.02)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(made(TRAIN.images), TRAIN.targets).backward()
        optimiser.step()
    return made.eval()


def by_hand(name, model):
    kind, head = getattr(library, name), model[3]
    parameters = inspect.signature(kind).parameters
    offered = {
        "model": model,
        "encoder": model[:3],
        "backbone": model[:2] if name in ON_ONE_PIXEL else model[0],
        "head": model[1:] if "backbone" in parameters else head,
        "param_filter": lambda name: name.startswith("3."),
        "w": head.weight.detach(),
        "b": head.bias.detach(),
        "d": 12,
        **({"p": 0.7} if name == "DICE" else {}),
    }
    detector = kind(**{key: value for key, value in offered.items() if key in parameters}).to("cpu")
    if detector.requires_fit:
        detector.fit(DataLoader(TensorDataset(*TRAIN), 1000))
    return -detector(NEW.clone()).detach().flatten().numpy()


def ours(name, model):
    probe = Probe(TappedModel(OwnFunction(model), Shape(16, 16), Classes(list("0123"))))
    return OwnDetector(probe, ADDRESS + name, "", {})


def test_each_of_its_detectors_runs_or_is_refused(model):
    names = {name for name, found in vars(library).items() if isinstance(found, type)}
    assert names == {*LIBRARY.values(), *REFUSED}
    for name in REFUSED:
        with pytest.raises(UserError, match=f"{name} cannot run here: it "):
            ours(name, model).fit(TRAIN, TRAIN)


@pytest.mark.parametrize("name", LIBRARY.values())
def test_the_scores_are_the_librarys_own(name, model, monkeypatch):
    detector = ours(name, model)
    if name in WITHOUT_A_PASS:
        for images in (TRAIN.images, NEW):
            detector.probe.outputs(images)
        monkeypatch.setattr(detector.probe.model, "stages", None)
    scores = detector.fit(TRAIN, TRAIN).score(NEW)
    expected = by_hand(name, model)
    np.testing.assert_allclose(scores, expected, rtol=2e-3, atol=2e-3 * expected.std())
    np.testing.assert_allclose(ours(name, model).restore(detector.state()).score(NEW), scores, 1e-4)


def test_evaluate_takes_them_with_settings_in_groups_and_saves_them(tmp_path):
    sets = {"train": digits("train", 30), "id": digits("test", 15)}
    sets |= {"near": [255 - digits("test", 6)[0]], "far": [photographs(20)]}
    words = [f"--{name}={save_folders(tmp_path / name, *parts)}" for name, parts in sets.items()]
    methods = f"knn,{ADDRESS}GEN(gamma=0.5, M=2),{ADDRESS}KNN(k=3),{ADDRESS}ASH"
    words += ["own_files:trained_model", "--attacks=none", f"--out={tmp_path / 'out'}"]
    done = CliRunner().invoke(
        app, ["evaluate", *words, "--methods", methods], catch_exceptions=False
    )
    assert done.exit_code == 0
    rows = pd.read_csv(tmp_path / "out/tables/leaderboard.csv")
    assert set(rows.method) == {"knn", "pytorch_ood_gen", "pytorch_ood_knn", "pytorch_ood_ash"}
    assert set(rows.dropna(subset="negative").eval("negative == group")) == {True}
    assert (rows.query("metric == 'milliseconds'").value > 0).sum() == 4

    model, path = own_files.trained_model(), tmp_path / "out/verifiers/pytorch_ood_gen"
    scores = [v.score for v in oodrepro.Verifier(path, model, detector=library.GEN).check(NEW)]
    np.testing.assert_allclose(scores, -library.GEN(model, 0.5, 2)(NEW).detach(), 1e-3)
    with pytest.raises(UserError, match="Write its settings as in"):
        oodrepro.fit(tmp_path / "train", tmp_path / "v", method=f"{ADDRESS}GEN(print(1))")
