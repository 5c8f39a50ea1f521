"""What a camera gives: related images, odd ones, one class, and only some of the classes."""

import logging

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import oodrepro
from oodrepro import UserError, Verifier
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.guard.related import scenes_of
from own_files import save_folders
from past import inputs

pytestmark = pytest.mark.slow

COLOURS = np.random.default_rng(0).integers(50, 205, (10, 4, 4, 3))
NOISE, BLACK = inputs.strange(10), np.zeros((1, 16, 16, 3), np.uint8)


def drawn(count, seed, classes=(0, 1), spread=12):
    """Each class is a pattern of colours, and each scene varies it."""
    labels = np.resize(classes, count)
    changes = np.random.default_rng(seed).normal(size=(count, 4, 4, 3))
    spreads = np.broadcast_to(spread, len(COLOURS))[labels, None, None, None]
    blocks = (COLOURS[labels] + spreads * changes).clip(0, 255)
    return np.uint8(blocks).repeat(4, 1).repeat(4, 2), labels


def filmed(images, labels, frames):
    """With flicker and sensor noise."""
    random, still = np.random.default_rng(0), images.repeat(frames, 0)
    film = still * random.uniform(0.98, 1.02, (len(still), 1, 1, 1))
    return np.uint8((film + random.normal(0, 3, film.shape)).clip(0, 255)), labels.repeat(frames)


def saved(path, images, labels):
    np.savez(path, x=images, y=labels)
    return path.with_suffix(".npz")


def fit(folder, images, labels, **options):
    oodrepro.fit(
        saved(folder / "train", images, labels), folder / "g", encoder=UNTRAINED, **options
    )
    return folder / "g"


def accepted(path, images, labels=None, **options):
    return np.mean([each.accepted for each in Verifier(path, **options).check(images, labels)])


@pytest.fixture(autouse=True)
def _every_message(caplog):
    caplog.set_level(logging.INFO, "oodrepro")


def test_frames_count_once_and_new_scenes_are_accepted(tmp_path, caplog):
    new = filmed(*drawn(400, 9), 1)
    rates = [accepted(fit(tmp_path, *filmed(*drawn(80, seed), 11)), *new) for seed in range(3)]
    assert np.mean(rates) == pytest.approx(0.95, abs=0.03)
    assert "training images, 80 are independent" in caplog.text
    assert "Calibrated on 80 images" in caplog.text

    # Ten of these scenes are in the last guard's training images.
    scenes = (np.r_[a[:10], b] for a, b in zip(drawn(80, 2), drawn(40, 3), strict=True))
    film = saved(tmp_path / "film", *filmed(*scenes, 12))
    oodrepro.calibrate(tmp_path / "g", film, tmp_path / "again")
    assert "Calibrated on 40 images" in caplog.text


def test_too_few_scenes_are_refused_unless_they_are_declared_distinct(tmp_path):
    film = filmed(*drawn(8, 0), 20)
    with pytest.raises(UserError, match=r"only 8 independent scenes.*--independent"):
        fit(tmp_path, *film)
    assert accepted(fit(tmp_path, *film, independent=True), *filmed(*drawn(8, 0), 30)) > 0.85


@pytest.mark.parametrize("spread", [0.01, 0.3])
def test_scenes_are_found_at_any_scale_and_look_alikes_stay_distinct(spread):
    random = np.random.default_rng(0)
    outlines, labels = random.integers(0, 256, (120, 8, 8, 3), np.uint8), np.arange(120) // 60
    alike = 1 + spread * random.normal(size=(120, 64))
    scenes = np.arange(120) // 4 * 4
    related = alike[scenes] + 0.4 * spread * random.normal(size=alike.shape)
    for features, expected in ((alike, np.arange(120)), (related, scenes)):
        found = scenes_of(outlines, labels, normalize(torch.tensor(features)))
        assert found.tolist() == expected.tolist()
    turned = [[one, one[:, ::-1], np.rot90(one), one // 2 + 60] for one in outlines[::4]]
    assert scenes_of(np.concatenate(turned), labels, None).tolist() == scenes.tolist()


def test_odd_calibration_images_let_nothing_in_and_are_named(tmp_path, caplog):
    first, path, (images, labels) = fit(tmp_path, *drawn(80, 0)), tmp_path / "new", drawn(120, 1)
    images[7], images[8] = BLACK[0], inputs.strange(11)[-1]
    oodrepro.calibrate(first, saved(tmp_path / "odd", images, labels), path, accept=0.99)
    assert any(f"as low as noise: 2, such as {each}." in caplog.text for each in ("7, 8", "8, 7"))
    foreign = np.concatenate([NOISE, BLACK, BLACK + 255])
    assert {accepted(path, foreign, given) for given in (None, [0] * 12, [1] * 12)} == {0}
    assert accepted(path, *drawn(200, 2)) > 0.97

    images[10:20] = inputs.strange(30)[20:]
    earlier = path.read_bytes()
    with pytest.raises(UserError, match=r"images of noise.*\n.*set its threshold: \d+, \d+"):
        oodrepro.calibrate(first, saved(tmp_path / "odd", images, labels), path)
    assert path.read_bytes() == earlier
    # They are few enough to be rejected at a lower rate, which then cannot be raised.
    oodrepro.calibrate(first, tmp_path / "odd.npz", path, accept=0.85)
    with pytest.raises(UserError, match=r"1[12] calibration images.*at most 0\.(9|89)"):
        Verifier(path, accept=0.95)


def test_classes_that_calibrate_passes_over_keep_their_rate(tmp_path, caplog):
    every, spread = range(10), [5, 5, *[15] * 8]
    path = fit(tmp_path, *drawn(400, 0, every, spread))
    two = saved(tmp_path / "two", *drawn(80, 1, (0, 1), spread))
    oodrepro.calibrate(path, two, tmp_path / "two_of_ten")
    assert "keep their earlier ones: 2, 3, 4, 5, 6, 7, 8, 9." in caplog.text
    low, _ = Verifier(tmp_path / "two_of_ten").guard.calibration.given.accepted_range()
    assert low < accepted(tmp_path / "two_of_ten", *drawn(1000, 2, every, spread)) < 0.98
    oodrepro.calibrate(path, saved(tmp_path / "few", *drawn(25, 3, every, spread)), tmp_path / "f")
    assert "Calibrated on 25 images" in caplog.text


def test_a_plain_folder_is_one_class_from_fit_to_export(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    train, more = (save_folders(tmp_path / str(seed), drawn(60, seed, [0])[0]) for seed in (0, 1))
    good, others = drawn(200, 2, [0])[0], drawn(20, 3, [1, 2])[0]
    oodrepro.fit(train, path := tmp_path / "g", encoder=UNTRAINED)
    oodrepro.calibrate(path, more, again := tmp_path / "again", accept=0.9)
    assert Verifier(path).classes == ["good"]
    assert accepted(path, good) > 0.88
    assert 0.8 < accepted(again, good) < 0.98
    assert (
        oodrepro.verify(path, save_folders(tmp_path / "others", others), tmp_path / "v.csv")[1] == 0
    )

    oodrepro.export(again, tmp_path / "g.onnx")
    images = np.concatenate([good[:40], others])
    given = {"images": images, "labels": np.full(len(images), -1)}
    [found] = runtime.InferenceSession(tmp_path / "g.onnx").run(["accepted"], given)
    assert found.tolist() == [each.accepted for each in Verifier(again).check(images)]
    with pytest.raises(UserError, match="needs no model"):
        Verifier(path, inputs.model())
