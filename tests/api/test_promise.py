"""Of fresh good images whose label is right, the asked share is accepted, and not far more."""

import csv
import logging

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from typer.testing import CliRunner

import oodrepro
from oodrepro import UserError, Verifier
from oodrepro.cli.main import app
from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.config.pretrained_verifier import UNTRAINED
from own_files import as_jpeg, digits, photographs, verified

pytestmark = pytest.mark.slow

ORIGINALS, TRUTH = digits("train", 100)
ON_ENCODER = {"encoder": UNTRAINED}


def drawn(count, seed, shares=(0.25,) * 4, noise=(70,) * 4):
    """Independent images, so noisy that a model gets many wrong."""
    generator = np.random.default_rng(seed)
    labels = generator.permutation(
        np.repeat(range(4), np.rint(count * np.array(shares)).astype(int))
    )
    rows = [generator.choice(np.flatnonzero(label == TRUTH)) for label in labels]
    grains = generator.normal(size=(len(rows), 4, 4, 3)).repeat(4, 1).repeat(4, 2)
    pixels = 80 + 0.4 * ORIGINALS[rows] + grains * np.array(noise)[labels, None, None, None] / 2
    return pixels.clip(0, 255).astype(np.uint8), labels


def saved(path, images, labels=None):
    np.savez(path, x=images, **({} if labels is None else {"y": labels}))
    return path


def as_floats(images):
    return torch.tensor(images).permute(0, 3, 1, 2) / 255


TRAIN, GOOD, (IMAGES, LABELS) = drawn(800, 0), drawn(800, 1), drawn(2000, 2)


@pytest.fixture(scope="module")
def model():
    """It sees one row of pixels, and has learned its training images by heart."""
    torch.manual_seed(0)
    made = nn.Sequential(
        nn.ZeroPad2d((0, 0, -6, -9)), nn.Flatten(), nn.Linear(48, 200), nn.ReLU(), nn.Linear(200, 4)
    )
    optimiser, images = torch.optim.Adam(made.parameters(), 0.02), as_floats(TRAIN[0])
    for _ in range(1000):
        optimiser.zero_grad()
        nn.functional.cross_entropy(made(images), torch.tensor(TRAIN[1])).backward()
        optimiser.step()
    return made.eval()


@pytest.fixture(scope="module")
def files(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("promise")
    for name, parts in {"train": TRAIN, "good": GOOD, "flat": GOOD[:1], "new": [IMAGES]}.items():
        saved(folder / f"{name}.npz", *parts)
    for name, images in (("flat", GOOD[0]), ("new", IMAGES)):
        rows = (f"{row},{label}\n" for row, label in enumerate(model(as_floats(images)).argmax(1)))
        (folder / f"{name}.csv").write_text("image,label\n" + "".join(rows))
    oodrepro.fit(folder / "train.npz", folder / "default", **ON_ENCODER)
    return folder


def assert_kept(accepted, rate=0.95):
    assert rate - 0.02 <= np.mean(accepted) <= rate + 0.7 * (1 - rate)


def of_the_right(verdicts):
    return [v.accepted for v, label in zip(verdicts, LABELS, strict=True) if v.label == str(label)]


def assert_kept_in_every_use(path, model, rate=0.95, **options):
    guard = Verifier(path, **options)
    assert_kept(of_the_right(guard.check(IMAGES, LABELS)), rate)
    assert_kept(of_the_right(own := guard.check(IMAGES)), rate)
    assert_kept([verdict.accepted for verdict in own], rate)
    assert_kept(of_the_right(Verifier(path, model, **options).check(IMAGES)), rate)


def test_the_model_is_often_wrong_and_overfitted(model):
    sets = (TRAIN, GOOD)
    known, new = ((model(as_floats(x)).argmax(1).numpy() == y).mean() for x, y in sets)
    assert new < 0.85 < 0.95 < known


def test_the_default_in_every_use(files, model):
    assert_kept_in_every_use(files / "default", model)
    assert_kept_in_every_use(files / "default", model, 0.8, accept=0.8)
    for source in ({}, {"model": model}, {"predictions": files / "new.csv"}):
        rows = verified(files / "default", files / "new.npz", **source)
        assert_kept(rows.accepted[rows.label == LABELS.astype(str)])


@pytest.mark.parametrize("way", ["with a model", "on other images", "feature verifier"])
def test_other_ways_to_fit_a_black_box(way, files, model, tmp_path):
    options = {
        "with a model": ON_ENCODER | {"model": model},
        "on other images": ON_ENCODER | {"calibration": files / "good.npz"},
        "feature verifier": {"method": "feature_verifier_blackbox", "epochs": 1},
    }[way]
    images = saved(tmp_path / "many.npz", *drawn(6000, 3)) if "epochs" in options else None
    oodrepro.fit(images or files / "train.npz", tmp_path / "v", **options)
    assert_kept_in_every_use(tmp_path / "v", model)


@pytest.mark.parametrize(
    "labels", ["classes", "classes and a model", "predictions", "model", "none"]
)
def test_after_calibrate(labels, files, model, tmp_path):
    images = files / ("good.npz" if "classes" in labels else "flat.npz")
    source = {"model": model} if "model" in labels else {}
    source |= {"predictions": files / "flat.csv"} if labels == "predictions" else {}
    oodrepro.calibrate(files / "default", images, tmp_path / "v", accept=0.9, **source)
    assert_kept_in_every_use(tmp_path / "v", model, 0.9)


@pytest.mark.parametrize(
    "method", ["msp", "knn", "vim", "relative_mahalanobis", "pretrained_verifier"]
)
def test_a_detector_that_reads_the_model_asks_for_images_new_to_it(method, files, model, tmp_path):
    options = {"method": method, "model": model} | (ON_ENCODER if "pre" in method else {})
    with pytest.raises(UserError, match=r"--calibration a folder.*never trained on"):
        oodrepro.fit(files / "train.npz", path := tmp_path / "v", **options)
    for images, calibration in (("train.npz", files / "good.npz"), ("good.npz", "split")):
        oodrepro.fit(files / images, path, calibration=calibration, **options)
        guard = Verifier(path, model)
        assert_kept(of_the_right(verdicts := guard.check(IMAGES)))
        assert not guard.drift(verdicts).drifted


def test_the_verifiers_of_an_evaluation_and_their_rates(files, model, tmp_path):
    unwanted = saved(tmp_path / "unwanted.npz", strange := photographs(100))
    methods = ["energy", "pretrained_verifier_blackbox", "pretrained_verifier"]
    sets = {"train": files / "train.npz", "id": files / "good.npz", "ood": unwanted}
    oodrepro.evaluate(
        model, **sets, out=tmp_path / "out", methods=methods, attacks=[], **ON_ENCODER
    )
    table = (tmp_path / "out/tables/own_passing.csv").read_text().splitlines()
    for method in methods:
        path = tmp_path / "out/verifiers" / method
        assert_kept(of_the_right(Verifier(path, model).check(IMAGES)))
        guards = (Verifier(path, model, accept=rate) for rate in (0.9, 0.95, 0.99))
        passed = [f"{sum(v.accepted for v in guard.check(strange))}.0" for guard in guards]
        assert passed in [row[1:4] for row in csv.reader(table)]
    assert_kept_in_every_use(tmp_path / "out/verifiers/pretrained_verifier_blackbox", model)


def test_the_commands(files, model, tmp_path):
    def run(*words):
        return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).output

    run("fit", files / "train.npz", "--out", tmp_path / "v", "--encoder", UNTRAINED)
    assert (tmp_path / "v").read_bytes() == (files / "default").read_bytes()
    run("calibrate", tmp_path / "v", files / "good.npz", "--out", tmp_path / "w")
    printed = run("verify", tmp_path / "w", files / "new.npz", "--out", tmp_path / "rows.csv")
    assert_kept(int(printed.split()[1].replace(",", "")) / len(IMAGES))
    assert "could go unnoticed" in printed


def test_few_images_keep_it_on_average_and_so_does_a_rare_hard_class(tmp_path, caplog):
    noise, rates = (40, 40, 70, 70), []
    images, labels = drawn(800, 9, noise=noise)
    for seed in range(12):
        train = saved(
            tmp_path / "train.npz", *drawn(232, seed, np.array([100, 100, 12, 20]) / 232, noise)
        )
        oodrepro.fit(train, tmp_path / "v", **ON_ENCODER)
        accepted = np.array([v.accepted for v in Verifier(tmp_path / "v").check(images, labels)])
        rates.append([accepted[labels == label].mean() for label in range(4)])
    assert np.mean(rates, 0) == pytest.approx([0.955] * 4, abs=0.035)
    assert "cannot promise that rate for 2. " in caplog.text


def test_copies_of_any_format_stand_on_one_side(files, model, tmp_path, caplog):
    for row, (image, label) in enumerate(zip(*(part[:200] for part in TRAIN), strict=True)):
        (folder := tmp_path / "train" / str(label)).mkdir(parents=True, exist_ok=True)
        large = Image.fromarray(image).resize((64, 64), Image.Resampling.NEAREST)
        Image.fromarray(image).save(folder / f"{row}.png")
        Image.fromarray(image).save(folder / f"{row} copy.bmp")
        (folder / f"large {row}.jpg").write_bytes(as_jpeg(large))
    with caplog.at_level(logging.INFO, "oodrepro"):
        oodrepro.fit(tmp_path / "train", tmp_path / "v", **ON_ENCODER)
    assert "400 images are copies of others" in caplog.text
    assert "Calibrated on 200 images" in caplog.text

    mixed = saved(
        tmp_path / "mixed.npz", *(np.r_[a[:30], b[:50]] for a, b in zip(TRAIN, GOOD, strict=True))
    )
    known, out = saved(tmp_path / "known.npz", *(part[:80] for part in TRAIN)), tmp_path / "out"
    train, options = files / "train.npz", {"methods": ["knn"], "attacks": []}
    for use in (
        lambda images: oodrepro.calibrate(files / "default", images, tmp_path / "w"),
        lambda images: oodrepro.fit(train, tmp_path / "w", calibration=images, **ON_ENCODER),
        lambda images: oodrepro.evaluate(model, train=train, id=images, out=out, **options),
    ):
        with pytest.raises(UserError, match="has 0 images that are no copies"):
            use(known)
        caplog.clear()
        use(mixed)
        assert "30 images are copies of training images" in caplog.text


def test_drift_is_about_worse_images_and_not_their_classes_or_labels(files, model):
    guard = Verifier(files / "default")
    for label in range(4):
        assert not guard.drift(guard.check(IMAGES[label == LABELS])).drifted
    assert not guard.drift(Verifier(files / "default", model).check(IMAGES)).drifted
    unseen = guard.drift(good := guard.check(IMAGES[:400])).noticeable
    assert 0.02 < unseen < 0.1
    assert guard.drift(good + guard.check(photographs(60))).drifted


@pytest.mark.parametrize("noise", [(40, 40, 70, 70), (30, 30, 30, 130)])
def test_a_batch_of_a_class_that_is_often_misread_is_no_drift(noise, tmp_path):
    alarms = 0
    for seed in range(6):
        train = saved(tmp_path / "train.npz", *drawn(800, seed, noise=noise))
        oodrepro.fit(train, tmp_path / "v", **ON_ENCODER)
        guard = Verifier(tmp_path / "v")
        alarms += guard.drift(guard.check(drawn(400, 9 + seed, (0, 0, 0, 1), noise)[0])).drifted
    assert alarms <= 1


def test_an_old_verifier_keeps_it_after_calibrate_without_labels(files, model, tmp_path):
    header, tensors = load_tensors(files / "default", "verifier")
    del header["verifier"]["by_class"], header["verifier"]["agreement"]
    old = {name: t for name, t in tensors.items() if "." in name or name == "reference"}
    save_tensors(tmp_path / "old", "verifier", header, old)
    oodrepro.calibrate(tmp_path / "old", files / "flat.npz", tmp_path / "v")
    assert_kept_in_every_use(tmp_path / "v", model)
    with pytest.raises(UserError, match="holds the guard's training images"):
        oodrepro.calibrate(tmp_path / "old", files / "train.npz", tmp_path / "v")
