"""Any detector as a verifier: its calibration, its file, and what a service can hand it."""

from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import hub_models
import oodrepro
import own_files
from oodrepro import UserError, Verifier
from oodrepro.cli.main import app
from oodrepro.measurements import load_measurements
from oodrepro.methods.records import EVALUATED, METHODS
from own_files import digits, photographs, save_folders, verified
from past import inputs

FORMAT_1 = Path(__file__).parents[1] / "past/format1/verifiers/feature_verifier_blackbox"
PLUGIN = """
import torch

class Nearest:
    def __init__(self, model):
        self.model = model
    def fit(self, batches):
        self.known = torch.cat([self.model.embed(images) for images, _ in batches])
    def tune(self, positives, negatives):
        self.scale = torch.tensor(2.0)
    def score(self, images):
        return -self.scale * torch.cdist(self.model.embed(images), self.known).amin(1)
    def state_dict(self):
        return {"known": self.known, "scale": self.scale}
    def load_state_dict(self, state):
        self.known, self.scale = state["known"], state["scale"]
"""

SPLIT = {"calibration": "split"}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    """Three parts of one set of digits, so that their images are exchangeable."""
    folder, (images, labels) = tmp_path_factory.mktemp("sets"), digits("train", 120)
    parts = np.split(np.random.default_rng(0).permutation(len(images)), [160, 320])
    for name, rows in zip(("train", "good", "new"), parts, strict=True):
        np.savez(folder / f"{name}.npz", x=images[rows], y=labels[rows])
    return folder


@pytest.fixture(scope="module")
def model():
    return own_files.trained_model()


@pytest.fixture(scope="module")
def energy(sets, model):
    oodrepro.fit(sets / "train.npz", sets / "energy", method="energy", model=model, **SPLIT)
    return sets / "energy"


def images_of(path):
    return np.load(path)["x"]


def logits_of(model, images):
    with torch.no_grad():
        return model(torch.tensor(images).permute(0, 3, 1, 2) / 255)


@pytest.mark.parametrize("method", [name for name in EVALUATED if not METHODS[name].verifier])
def test_every_baseline_is_saved_and_accepts_good_images(method, sets, model, tmp_path):
    oodrepro.fit(
        sets / "train.npz", tmp_path / "v", method=method, model=model, accept=0.9, **SPLIT
    )
    rows = verified(tmp_path / "v", sets / "new.npz", model=model, explain=True)
    assert list(rows.accepted) == list(rows.p_value > 0.1)
    # Twenty calibration images leave that much to chance.
    assert rows.accepted.mean() > 0.65
    assert set(rows.reason[~rows.accepted]) <= {method}
    verdicts = Verifier(tmp_path / "v", model).check(images_of(sets / "new.npz"))
    np.testing.assert_allclose([verdict.p_value for verdict in verdicts], rows.p_value, atol=1e-6)


@pytest.mark.parametrize("per_class", [False, True])
def test_p_values_are_ranks_among_the_new_images(energy, sets, model, tmp_path, per_class):
    options = {"model": model, "accept": 0.9, "per_class": per_class, "independent": True}
    oodrepro.calibrate(energy, sets / "good.npz", tmp_path / "v", **options)
    good, new = (logits_of(model, images_of(sets / name)) for name in ("good.npz", "new.npz"))
    verdicts = Verifier(tmp_path / "v", model).check(images_of(sets / "new.npz"))
    good = good[good.argmax(1).numpy() == np.load(sets / "good.npz")["y"]]
    for verdict, logits in zip(verdicts, new, strict=True):
        peers = good[good.argmax(1) == logits.argmax()] if per_class else good
        expected = (1 + int((peers.logsumexp(1) <= logits.logsumexp(0)).sum())) / (1 + len(peers))
        assert verdict.p_value == pytest.approx(expected)
        assert verdict.accepted == (expected > 0.1)


def test_a_rate_that_the_images_are_too_few_for_is_refused(energy, sets, model, tmp_path):
    out, options = tmp_path / "v", {"model": model, "accept": 0.99}
    with pytest.raises(UserError, match="takes 99 calibration images, and there are 20"):
        oodrepro.fit(sets / "train.npz", out, method="gram", **options, **SPLIT)
    with pytest.raises(UserError, match=r"there are 1\d\d.*at most 0\.99"):
        Verifier(energy, model, accept=0.999)
    with pytest.raises(UserError, match="99 calibration images labelled"):
        oodrepro.calibrate(energy, sets / "good.npz", out, per_class=True, **options)
    with pytest.raises(UserError, match="99 calibration images labelled"):
        oodrepro.fit(sets / "train.npz", out, method="knn", per_class=True, **options, **SPLIT)
    for share in (0, 1, 99, float("nan")):
        with pytest.raises(UserError, match="between 0 and 1"):
            Verifier(energy, model, accept=share)
    assert not out.exists()


def test_the_commands_calibrate_and_tell_of_drift(energy, sets, tmp_path):
    def run(*arguments):
        arguments = [*map(str, arguments), "--model", "own_files:trained_model"]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output

    path, out = tmp_path / "v", ("--out", tmp_path / "rows.csv")
    run("fit", sets / "train.npz", "--out", path, "--method", "knn", "--calibration", "split")
    run("calibrate", path, sets / "good.npz", "--out", tmp_path / "w", "--accept", 0.99, "--pooled")
    assert "No sign" in run("verify", tmp_path / "w", sets / "new.npz", *out)
    for count, finding in ((30, "\nThe batch has drifted"), (3, "Too few images")):
        np.savez(tmp_path / "strange.npz", x=photographs(count))
        assert finding in run("verify", tmp_path / "w", tmp_path / "strange.npz", *out)


def test_an_old_verifier_is_recalibrated_on_true_labels_and_keeps_its_scores(tmp_path):
    inputs.write_sets(tmp_path)
    oodrepro.calibrate(FORMAT_1, tmp_path / "id.npz", tmp_path / "v", per_class=False)
    images, labels = (np.load(tmp_path / "id.npz")[key] for key in "xy")
    old, new = (Verifier(path).check(images, labels) for path in (FORMAT_1, tmp_path / "v"))
    assert [verdict.score for verdict in new] == [verdict.score for verdict in old]
    ranks = sorted(round(verdict.p_value * (len(images) + 1)) for verdict in new)
    assert ranks == list(range(2, len(images) + 2))


def test_a_users_detector_is_named_again_and_must_be_the_same(sets, model, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    code, path = f"{tmp_path / 'mine.py'}:Nearest", tmp_path / "v"
    oodrepro.fit(sets / "train.npz", path, method=code, model=model, **SPLIT)
    assert b"mine.py" not in path.read_bytes()
    with pytest.raises(UserError, match=r"--detector file\.py:Nearest"):
        Verifier(path, model)
    oodrepro.calibrate(path, sets / "good.npz", tmp_path / "w", model=model, detector=code)
    assert (
        verified(tmp_path / "w", sets / "new.npz", model=model, detector=code).accepted.mean()
        > 0.85
    )
    (tmp_path / "other.py").write_text(PLUGIN.replace("-self.scale", "-1"))
    with pytest.raises(UserError, match="gives other outputs"):
        Verifier(path, model, detector=f"{tmp_path / 'other.py'}:Nearest")


def test_a_label_that_the_model_does_not_predict_is_not_accepted(energy, sets, model):
    images = images_of(sets / "new.npz")[:20]
    loaded, predicted = Verifier(energy, model), logits_of(model, images).argmax(1)
    assert loaded.check(images, predicted) == loaded.check(images)
    others = loaded.check(images, (predicted + 1) % 4)
    assert {(v.accepted, v.p_value, v.reason) for v in others} == {(False, 0, "label")}


def test_every_form_of_an_image_gives_one_verdict(energy, model, tmp_path):
    loaded, array = Verifier(energy, model), photographs(1)[0]
    path = save_folders(tmp_path / "images", [array]) / "0.png"
    tensor = torch.tensor(array).permute(2, 0, 1)
    turned, exif = BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(array)).save(turned, "PNG", exif=exif)
    expected = loaded.check([array])
    assert expected[0].score == pytest.approx(
        verified(energy, path, model=model).score[0], abs=1e-4
    )
    forms = [
        *(path, str(path), path.read_bytes(), Image.open(turned)),
        *(Image.fromarray(array), Image.fromarray(array).convert("RGBA")),
        *(array, array / 255, array.astype(np.uint16) * 257, np.dstack([array, array[..., 0]])),
        *(tensor, (tensor / 255).requires_grad_(), (tensor / 255).half()),
    ]
    for form in (*forms, array[None], tensor[None], BytesIO(path.read_bytes())):
        assert loaded.check(form, expected[0].label) == expected
    scores = [verdict.score for verdict in loaded.check(iter(forms))]
    assert scores == pytest.approx([expected[0].score] * len(forms), abs=1e-4)
    grey = array[..., 0]
    assert loaded.check(grey) == loaded.check(Image.fromarray(grey)) == loaded.check(grey[None])
    assert loaded.check([]) == []


def test_what_is_no_image_is_refused(energy, model, tmp_path):
    loaded, array = Verifier(energy, model), photographs(1)[0]
    Image.fromarray(array).save(whole := BytesIO(), "PNG")
    for given, cause in [
        (array / 100 - 1, "before any normalisation"),
        (array * np.nan, "not finite"),
        (array.astype(int) + 255, "outside [0, 255]"),
        (b"text", "not an image"),
        (Image.open(BytesIO(whole.getvalue()[:-60])), "truncated"),
        (tmp_path / "missing.png", "not a file"),
    ]:
        bad, good = loaded.check([given, array])
        assert (bad.accepted, bad.p_value, bad.label, bad.unreadable) == (False, 0, "", True)
        assert cause in bad.reason
        assert [good] == loaded.check(array)
    for given, message in [
        (array.astype(str), "holds <U"),
        (array[0, 0], "has the shape"),
        (array[:0], "has the shape"),
        ([array, None], "Image 1 is of type NoneType"),
        (tmp_path, "not a file"),
    ]:
        with pytest.raises(UserError, match=message):
            loaded.check(given)
    for labels, message in (([0, 1], "as many labels"), (0.5, "integer index")):
        with pytest.raises(UserError, match=message):
            loaded.check(array, labels)


def test_any_changed_byte_is_refused(energy, model, tmp_path):
    whole = energy.read_bytes()
    for position, byte in [*enumerate(whole[:2500]), *list(enumerate(whole))[::37]]:
        changed = whole[:position] + bytes([byte ^ 1]) + whole[position + 1 :]
        (tmp_path / "v").write_bytes(changed)
        with pytest.raises(UserError, match="not a valid guard"):
            Verifier(tmp_path / "v", model)


def test_a_verifier_from_evaluate_frames_images_as_its_hub_model_does(tmp_path, monkeypatch):
    # The model's weights are random.
    monkeypatch.setattr("oodrepro.guard.making.require_fit_to_guard", lambda *_, **__: None)
    monkeypatch.setattr("oodrepro.guard.own_model._LEAST_SKILL", -1)
    hub_models.save_timm("resnet", model := tmp_path / "model")
    train, tested = (save_folders(tmp_path / s, *digits(s, 20)) for s in ("train", "test"))
    options = {"methods": ["feature_verifier_blackbox", "gram"], "attacks": [], "epochs": 1}
    oodrepro.evaluate(model, train=train, id=tested, out=tmp_path / "out", **options)
    for found in filter(lambda m: m.detection, load_measurements(tmp_path / "out")):
        path = tmp_path / "out/verifiers" / found.description.cell.method
        scores = verified(path, tested, model=model).score.to_numpy()
        nearest = np.abs(scores - found.detection.clean[:, None]).min(1)
        assert (nearest <= 1e-4 + 1e-3 * np.abs(found.detection.clean)).all()
        with pytest.raises(UserError, match="Give that model"):
            Verifier(path)
