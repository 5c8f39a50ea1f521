import tracemalloc

import numpy as np
import pytest
import torch

import oodrepro
import own_files
from oodrepro import UserError
from own_files import NAMES, digits, photographs, save_folders, verified

WRITTEN = np.array(["'=one", *NAMES[1:]])

pytestmark = pytest.mark.slow


def as_npz(folder, images, **arrays):
    np.savez_compressed(folder / "images.npz", x=images, **arrays)
    return folder / "images.npz"


def as_predictions(folder, labels):
    rows = (f"{index},{label}\n" for index, label in enumerate(labels))
    (folder / "labels.csv").write_text("image,label\n" + "".join(rows))
    return folder / "labels.csv"


def test_right_labels_are_accepted_and_wrong_ones_and_other_images_are_not(verifier, tmp_path):
    images, labels = digits("test", 30)
    source = as_npz(tmp_path, images)
    right = verified(verifier, source, predictions=as_predictions(tmp_path, labels))
    assert " ".join(right) == "image label score p_value accepted own_label own_score"
    assert list(right.label) == list(WRITTEN[labels])
    assert list(right.accepted) == list(right.p_value > 0.05)
    # These digits have other writers than the training images.
    assert right.accepted.mean() > 0.6
    shifted = as_predictions(tmp_path, (labels + 1) % 4)
    wrong = verified(verifier, source, predictions=shifted, explain=True)
    assert wrong.accepted.mean() < 0.15
    assert list(wrong.reason == "") == list(wrong.accepted)
    assert not verified(verifier, as_npz(tmp_path, photographs(30))).accepted.any()


def test_every_source_of_images_and_labels_gives_the_same_verdicts(verifier, exported, tmp_path):
    images = digits("test", 3)[0]
    folder = save_folders(tmp_path / "images", images)
    expected = verified(verifier, folder, model=exported)
    predicted = own_files.trained_model()(torch.tensor(images).permute(0, 3, 1, 2) / 255).argmax(1)
    assert list(expected.label) == list(WRITTEN[predicted])
    (ours := tmp_path / "ours.csv").write_bytes((tmp_path / "verdicts.csv").read_bytes())
    for found in (
        verified(verifier, folder, predictions=ours),
        verified(verifier, as_npz(tmp_path, images), model="own_files:trained_model"),
        verified(verifier, as_npz(tmp_path, np.asfortranarray(images)), model=exported),
        verified(verifier, as_npz(tmp_path, images[..., 0]), model=own_files.trained_model()),
    ):
        np.testing.assert_allclose(found.score, expected.score, atol=1e-3)
    alone = verified(verifier, folder / "7.png", predictions=ours)
    assert list(alone.image) == ["7.png"]
    assert alone.score[0] == pytest.approx(expected.score[7], abs=1e-3)
    in_memory = oodrepro.Verifier(verifier).check(images, predicted)
    np.testing.assert_allclose([v.score for v in in_memory], expected.score, atol=1e-3)


def test_memory_does_not_hold_the_images(verifier, tmp_path):
    source = as_npz(tmp_path, np.zeros((1200, 128, 128, 3), np.uint8))
    tracemalloc.start()
    assert len(verified(verifier, source)) == 1200
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1200 * 128 * 128 * 3 / 4


@pytest.mark.parametrize("shape", [(8, 8), (20, 36), (100, 90)])
def test_two_classes_of_fifty_at_any_size(tmp_path, shape):
    generator, labels = np.random.default_rng(0), np.repeat([3, 7], 50)

    def images(colours):
        noise = generator.normal(0, 10, (len(colours), *shape, 3))
        return (noise + 25 * np.array(colours)[:, None, None, None]).clip(0, 255).astype(np.uint8)

    oodrepro.fit(
        as_npz(tmp_path, images(labels), y=labels),
        tmp_path / "v",
        method="feature_verifier_blackbox",
        epochs=3,
    )
    fresh = oodrepro.Verifier(tmp_path / "v")
    assert fresh.classes == ["3", "7"]
    assert np.mean([v.accepted for v in fresh.check(images(labels[::3]), labels[::3] // 7)]) > 0.75
    assert not any(v.accepted for v in fresh.check(images([3, 7]), ["7", "3"]))


def test_the_same_seed_gives_the_same_file_and_leaves_the_callers_generator(tmp_path):
    images, labels = digits("train", 25)
    state = torch.get_rng_state()
    for name in "ab":
        oodrepro.fit(
            as_npz(tmp_path, images, y=labels),
            tmp_path / name,
            method="feature_verifier_blackbox",
            epochs=1,
        )
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    oodrepro.Verifier(tmp_path / "a")
    assert torch.equal(torch.get_rng_state(), state)


def test_dvn_can_be_fitted_too(tmp_path):
    images, labels = digits("train", 25)
    oodrepro.fit(
        as_npz(tmp_path, images, y=labels), tmp_path / "v", method="dvn", epochs=1, independent=True
    )
    verdicts = oodrepro.Verifier(tmp_path / "v").check(np.stack([images[0], 255 - images[0]]))
    assert verdicts[0].score > verdicts[1].score


def test_the_white_box_works_only_with_its_own_model(exported, tmp_path):
    images, labels = digits("train", 30)
    source, out = as_npz(tmp_path, images, y=labels), tmp_path / "v"
    with pytest.raises(UserError, match="needs a classifier"):
        oodrepro.fit(source, out, method="feature_verifier")
    oodrepro.fit(
        source, out, method="feature_verifier", model=exported, calibration="split", epochs=2
    )
    assert verified(out, source, model=exported).accepted.mean() > 0.8
    for other in (None, own_files.untrained_model()):
        with pytest.raises(UserError, match="Give that model"):
            verified(out, source, model=other)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([40, 40, 3], "Class '2' .* too few images"),
        ([90], "holds one class"),
        ([20, 20], "least 80"),
    ],
)
def test_too_few_images_are_refused(tmp_path, counts, message):
    labels = np.repeat(range(len(counts)), counts)
    source = as_npz(tmp_path, np.zeros((len(labels), 8, 8, 3), np.uint8), y=labels)
    with pytest.raises(UserError, match=message):
        oodrepro.fit(source, tmp_path / "v", method="feature_verifier_blackbox")
    assert list(tmp_path.iterdir()) == [source]


def test_a_failure_leaves_the_earlier_output_whole(verifier, tmp_path, fill_disk):
    folder = save_folders(tmp_path / "images", digits("test", 30)[0])
    verified(verifier, folder)
    before = (tmp_path / "verdicts.csv").read_bytes()
    fill_disk(tmp_path / "verdicts.csv")
    with pytest.raises(OSError, match="No space"):
        verified(verifier, folder)
    assert (tmp_path / "verdicts.csv").read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {"images", "verdicts.csv"}


def test_no_input_is_overwritten(verifier, tmp_path):
    source, labels = as_npz(tmp_path, photographs(1)), as_predictions(tmp_path, [0])
    with pytest.raises(UserError, match="also an input"):
        oodrepro.verify(verifier, source, labels, predictions=labels)


def test_another_file_is_no_verifier(verifier, tmp_path):
    source = as_npz(tmp_path, photographs(1))
    (tmp_path / "cut").write_bytes(verifier.read_bytes()[:-100])
    for path in (source, tmp_path / "cut", tmp_path):
        with pytest.raises(UserError, match="not a file" if path.is_dir() else "not a valid guard"):
            verified(path, source)
