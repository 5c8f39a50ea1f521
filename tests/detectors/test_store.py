"""What is computed once, and what must be computed again."""

import gc
import weakref

import pytest
import torch

import toys
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.store import Store
from oodrepro.methods.revisions import REVISIONS

IMAGES = torch.arange(2 * 3 * 4 * 4, dtype=torch.uint8).view(2, 3, 4, 4)


def found(store, value):
    """What the store gives, if computing would give `value` now."""
    return store.column(IMAGES.clone(), "name", lambda new: torch.full((len(new),), value))[0]


def test_a_later_process_reads_the_folder(tmp_path):
    assert found(Store(tmp_path), 1) == found(Store(tmp_path), 2) == 1


def test_a_raised_revision_ignores_the_folder(tmp_path, monkeypatch):
    found(Store(tmp_path), 1)
    monkeypatch.setitem(REVISIONS, "pretrained_verifier:PretrainedVerifier", 99)
    assert found(Store(tmp_path), 2) == 2


def test_remeasuring_writes_over_the_folder(tmp_path):
    found(Store(tmp_path), 1)
    assert found(Store(tmp_path, renews=True), 2) == found(Store(tmp_path), 3) == 2


@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_file_is_made_again(tmp_path, kept):
    found(Store(tmp_path), 1)
    (path,) = tmp_path.rglob("*.npz")
    path.write_bytes(path.read_bytes()[:kept])
    assert found(Store(tmp_path), 2) == 2


def test_the_store_keeps_no_images_alive():
    probe, images = Probe(toys.untrained("cross_entropy").eval()), toys.patches()[:2].clone()
    logits = weakref.ref(probe.tensors(images).logits)
    assert logits() is probe.tensors(images).logits
    del images
    gc.collect()
    assert logits() is None
