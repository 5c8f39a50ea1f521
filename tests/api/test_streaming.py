"""Each image is decoded once and meets the model once, and no set is ever read whole."""

import weakref
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import oodrepro
import own_files
from oodrepro.compute import runtime
from oodrepro.compute.stored import StoredTensor, stored
from oodrepro.data import collection, rows
from oodrepro.data.collection import Collection
from oodrepro.measurements import load_measurements
from oodrepro.training import classification, loop
from own_files import digits, photographs, save_folders

NO_GRADIENT = ["feature_verifier", "feature_verifier_blackbox", "msp", "energy", "max_logit"]
NO_GRADIENT += ["knn", "relative_mahalanobis", "vim", "gram", "react"]
BATCH = 16
# Outside the model, which is copied.
SEEN = Counter()


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = own_files.trained_model()

    def forward(self, images):
        pixels = (255 * images.detach()).round().byte().permute(0, 2, 3, 1)
        SEEN.update(image.numpy().tobytes() for image in pixels)
        return self.inner(images)


@pytest.fixture
def counts(monkeypatch):
    """Of the decodes, and of the images in each read of pixels. Every set counts as large."""
    found, decode, read = {"decodes": 0, "reads": []}, collection.as_stored, StoredTensor.read

    def counted_decode(*arguments):
        found["decodes"] += 1
        return decode(*arguments)

    def counted_read(self):
        found["reads"] += [len(self)] * self.is_pixels
        return read(self)

    monkeypatch.setattr(collection, "as_stored", counted_decode)
    monkeypatch.setattr(StoredTensor, "read", counted_read)
    monkeypatch.setattr(rows, "_BYTES_IN_MEMORY", 1)
    monkeypatch.setattr(loop, "_MOST_VALUES_LOADED", 0)
    monkeypatch.setattr(classification, "_PIXELS_FOR_COLOUR_STATISTICS", BATCH * 16 * 16)
    monkeypatch.setattr(runtime, "_LARGE_IMAGE", BATCH * 16 * 16 // 100)
    SEEN.clear()
    return found


def passes(*sets):
    copies = Counter(image.tobytes() for images in sets for image in images)
    return {SEEN[pixels] / count for pixels, count in copies.items()}


@pytest.mark.slow
def test_evaluate(counts, tmp_path):
    train, test, strange = digits("train", 30), digits("test", 15), photographs(30)
    oodrepro.evaluate(
        Counting(),
        train=save_folders(tmp_path / "train", *train),
        id=save_folders(tmp_path / "test", *test),
        ood=save_folders(tmp_path / "strange", strange),
        out=tmp_path / "out",
        methods=NO_GRADIENT,
        attacks=[],
        epochs=1,
    )
    assert {path.name for path in (tmp_path / "out/verifiers").iterdir()} == set(NO_GRADIENT)
    assert counts["decodes"] == 120 + 60 + 30
    assert passes(train[0], test[0], strange) == {1}
    assert max(counts["reads"]) <= BATCH

    # Each saved detector gives the scores that were measured.
    for measured in load_measurements(tmp_path / "out"):
        if (cell := measured.description.cell).negative == "strange":
            verifier = oodrepro.Verifier(tmp_path / "out/verifiers" / cell.method, Counting())
            scores = sorted(verdict.score for verdict in verifier.check(strange))
            assert scores == pytest.approx(sorted(measured.detection.negative), 1e-3, 1e-3), cell


@pytest.mark.slow
@pytest.mark.parametrize("method", ["gram", "react", "feature_verifier"])
def test_fit_and_verify(method, counts, tmp_path):
    train, strange = digits("train", 30), photographs(30)
    folder = save_folders(tmp_path / "train", *train)
    oodrepro.fit(
        folder,
        tmp_path / "verifier",
        method=method,
        model=Counting(),
        calibration="split",
        epochs=1,
    )
    folder = save_folders(tmp_path / "strange", strange)
    own_files.verified(tmp_path / "verifier", folder, model=Counting())
    assert counts["decodes"] == 120 + 30
    assert passes(train[0], strange) == {1}
    assert max(counts["reads"]) <= BATCH


def test_a_stored_tensor_acts_as_the_tensor_itself():
    whole = torch.arange(60.0).view(10, 2, 3)
    kept, mask = stored(whole.split(4)), torch.arange(10) % 3 > 0
    for index in (slice(2, 9, 2), mask, torch.tensor([7, 0, 1, 1, -1]), slice(0), 3, -1, (4, 1)):
        assert torch.equal(kept[index], whole[index])
    view = kept[mask][1:]
    assert isinstance(view, StoredTensor)
    assert (view.shape, view.dtype, len(view)) == ((5, 2, 3), torch.float32, 5)
    assert torch.equal(torch.cat([view, 2 * kept]), torch.cat([whole[mask][1:], 2 * whole]))
    np.testing.assert_array_equal(view.numpy(), whole[mask][1:])


def test_few_results_of_a_long_run_stay_alive():
    alive = weakref.WeakValueDictionary()

    def parts():
        for start in range(0, 1000, 3):
            assert len(alive) <= 2
            alive[start] = part = torch.arange(start, min(start + 3, 1000))
            yield part

    assert torch.equal(runtime.joined(parts()), torch.arange(1000))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff", "webp"])
def test_the_usual_shape_is_upright_and_takes_no_decoding(suffix, counts, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 10)).save(tmp_path / f"turned.{suffix}", exif=exif)
    assert Collection(tmp_path).usual_shape() == (30, 10)
    assert not counts["decodes"]
    assert next(Collection(tmp_path).images()).size == (10, 30)


def test_a_set_that_the_disk_cannot_hold_is_refused_unread(counts, tmp_path):
    folder = Collection(save_folders(tmp_path, photographs(2)))
    with pytest.raises(oodrepro.UserError, match="Set TMPDIR"):
        folder.decoded(folder.names(), collection.Shape(10**8, 10**8))
    assert not counts["decodes"]
