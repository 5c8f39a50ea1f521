"""pytorch-ood's detectors through our adapter, against that library run as its manual says."""

import inspect
from decimal import Decimal, localcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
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
from oodrepro.detectors.library import as_plain
from oodrepro.detectors.library_scores import SCORES
from oodrepro.detectors.plugin import OwnDetector
from oodrepro.detectors.probe import Probe
from oodrepro.measurements import pack, unpack
from oodrepro.methods.library import ADDRESS, LIBRARY, REFUSED, WITHOUT_A_PASS
from oodrepro.training.objective import Examples
from own_files import digits, photographs, save_folders

library = pytest.importorskip("pytorch_ood.detector")
pytestmark = pytest.mark.slow

PIXELS, LABELS = digits("train", 60)
TRAIN = Examples(as_input(as_tensor(PIXELS)), torch.from_numpy(LABELS))
NEW = as_input(as_tensor(np.concatenate([digits("test", 3)[0], photographs(4)])))
ALONE = NEW.split(1)
FROM_LOG_ODDS = {"MaxSoftmax": expit, "OpenMax": lambda odds: -expit(-odds)}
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


def by_hand(name, model, is_weights_only=False):
    kind, head = getattr(library, name), model[3]
    parameters = inspect.signature(kind).parameters
    offered = {
        "model": model,
        "encoder": model[:3],
        "backbone": model[:2] if name in ON_ONE_PIXEL else model[0],
        "head": model[1:] if "backbone" in parameters else head,
        "param_filter": lambda each: each.startswith("3.weight" if is_weights_only else "3."),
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
def test_the_scores_are_the_librarys_own_in_any_batch(name, model, monkeypatch):
    detector = ours(name, model)
    if name in WITHOUT_A_PASS:
        for images in (TRAIN.images, NEW, *ALONE):
            detector.probe.tensors(images)
        monkeypatch.setattr(detector.probe.model, "stages", None)
    scores = detector.fit(TRAIN, TRAIN).score(NEW)
    alone = np.concatenate([detector.score(image) for image in ALONE])
    np.testing.assert_allclose(alone, scores, rtol=1e-3, atol=1e-3 * scores.std())
    # This batch has every class, so the library's OpenMax is right in it.
    assert len(model(NEW).argmax(1).unique()) == 4
    expected = by_hand(name, model, is_weights_only=name == "GradNorm")
    if name not in ("GEN", "TemperatureScaling"):
        found = FROM_LOG_ODDS.get(name, lambda same: same)(scores)
        np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-3 * expected.std())
    np.testing.assert_allclose(ours(name, model).restore(detector.state()).score(NEW), scores, 1e-4)


@pytest.mark.parametrize("name", ["Entropy", "GEN", "MaxSoftmax"])
def test_confident_images_do_not_tie(name):
    """Against the definitions in 100 digits, up to a lead of 80 for the first class."""
    logits = torch.randn(40, 5).double() + torch.arange(40)[:, None] * 2 * torch.eye(5)[2]

    def defined(row):
        powers = [Decimal(value).exp() for value in row]
        p = sorted((power / sum(powers) for power in powers), reverse=True)
        return {
            "Entropy": lambda: sum(each * each.ln() for each in p),
            "GEN": lambda: -sum((each * (1 - each)) ** Decimal("0.1") for each in p[:3]) / 3,
            "MaxSoftmax": lambda: (p[0] / (1 - p[0])).ln(),
        }[name]()

    with localcontext(prec=100):
        expected = [float(defined(row)) for row in logits.tolist()]
    scores = SCORES[name](SimpleNamespace(gamma=0.1, M=3, t=1), logits).numpy()
    np.testing.assert_allclose(scores, expected, rtol=1e-9)
    assert len(set(unpack(pack(scores)))) == len(logits)


def test_the_temperature_is_the_likeliest_on_held_out_images(model):
    held_out = Examples(TRAIN.images[::2], TRAIN.targets[::2].clone())
    held_out.targets[::5] = 0
    detector = ours("TemperatureScaling", model).fit(TRAIN, held_out)
    logits, grid = model(held_out.images).detach(), torch.arange(0.1, 10, 0.01)
    best = min(grid, key=lambda t: nn.functional.cross_entropy(logits / t, held_out.targets))
    expected = (model(NEW).detach() / best).softmax(1).amax(1)
    np.testing.assert_allclose(expit(detector.score(NEW)), expected, atol=2e-3)
    assert len(ours("KLMatching", model).fit(TRAIN, held_out).state()["labels"]) == len(logits)


@pytest.mark.parametrize("name", ["GEN", "GradNorm", "KLMatching", "TemperatureScaling"])
def test_a_guard_from_before_the_corrections_scores_as_it_did(name, model):
    state = ours(name, model).fit(TRAIN, TRAIN).state()
    del state["corrected"]
    scores = ours(name, model).restore(state).score(NEW)
    np.testing.assert_allclose(scores, by_hand(name, model), rtol=2e-3, atol=1e-5)


def test_the_librarys_own_openmax_is_refused_on_real_images(model):
    detector = ours("OpenMax", model)
    state = detector.fit(TRAIN, TRAIN).state()
    with pytest.raises(UserError, match="Fit it again"):
        ours("OpenMax", model).restore({name: state[name] for name in ("hidden", "labels")})
    detector = ours("OpenMax", model)
    plain = as_plain(type("Mine", (library.OpenMax,), {"__module__": "mine"}))
    detector.own = plain(detector.probe.model)
    with pytest.raises(UserError, match="when other images share its batch"):
        detector.fit(TRAIN, TRAIN).score(NEW)


def test_evaluate_takes_them_with_settings_in_groups_and_saves_them(tmp_path):
    sets = {"train": digits("train", 30), "id": digits("test", 15)}
    sets |= {
        "tune-on": [photographs(50)[20:]],
        "near": [255 - digits("test", 6)[0]],
        "far": [photographs(20)],
    }
    words = [f"--{name}={save_folders(tmp_path / name, *parts)}" for name, parts in sets.items()]
    methods = f"knn,{ADDRESS}GEN(gamma=0.5, M=2),{ADDRESS}KNN(k=[1,3]),pytorch_ood_nci"
    words += ["own_files:trained_model", "--attacks=none", f"--out={tmp_path / 'out'}"]
    done = CliRunner().invoke(
        app, ["evaluate", *words, "--methods", methods], catch_exceptions=False
    )
    assert done.exit_code == 0
    rows = pd.read_csv(tmp_path / "out/tables/leaderboard.csv")
    assert set(rows.method) == {"knn", "pytorch_ood_gen", "pytorch_ood_knn", "pytorch_ood_nci"}
    tuned = rows.query("validation == 'on_tune-on'").title.str.extract(r"on tune-on\), (\w+)=")
    assert set(tuned[0]) == {"k", "alpha"}
    assert set(rows.dropna(subset="negative").eval("negative == group")) == {True}
    assert (rows.query("metric == 'milliseconds'").value > 0).sum() == 4

    model, path = own_files.trained_model(), tmp_path / "out/verifiers/pytorch_ood_gen"
    scores = [v.score for v in oodrepro.Verifier(path, model, detector=library.GEN).check(NEW)]
    np.testing.assert_allclose(scores, -library.GEN(model, 0.5, 2)(NEW).detach(), 1e-3, 1e-3)
    path = path.with_name("pytorch_ood_knn")
    assert len(oodrepro.Verifier(path, model, detector=library.KNN).check(NEW)) == len(NEW)
    with pytest.raises(UserError, match="Write its settings as in"):
        oodrepro.fit(tmp_path / "train", tmp_path / "v", method=f"{ADDRESS}GEN(print(1))")
