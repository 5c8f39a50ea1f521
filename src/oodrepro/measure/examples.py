"""Sets of images, split and turned into tensors."""

import torch
from torch import Tensor

from oodrepro.compute.runtime import as_tensor
from oodrepro.compute.stored import StoredTensor
from oodrepro.config.base import Splits
from oodrepro.data.catalogue import is_captioned
from oodrepro.data.images import ImageSource
from oodrepro.data.rows import RowFile
from oodrepro.data.splits import cross_validation_fold, train_and_held_out, validation_and_test
from oodrepro.networks.characters import encode_captions
from oodrepro.training.objective import Examples


def as_images(source: ImageSource) -> Tensor:
    """A set that lies in a file stays there."""
    if isinstance(source.store, RowFile):
        return StoredTensor(source.store, source.places, is_pixels=True)
    return as_tensor(source.images)


def as_examples(source: ImageSource) -> Examples:
    """The targets are captions where a set has them, and otherwise class indices."""
    if source.captions is not None:
        return Examples(as_images(source), encode_captions(source.captions))
    assert source.labels is not None
    return Examples(as_images(source), torch.from_numpy(source.labels))


def training_examples(
    name: str, whole: ImageSource, held_out: int, train: int | None, seed: int
) -> tuple[Examples, Examples]:
    """The images that a network trains on, and the held-out slice."""
    if is_captioned(name):
        whole = whole.take(cross_validation_fold(len(whole), seed)[0])
    fit, held = train_and_held_out(name, len(whole), held_out, train)
    return as_examples(whole.take(fit)), as_examples(whole.take(held))


def evaluation_examples(
    name: str, whole: ImageSource, splits: Splits, seed: int
) -> tuple[Examples, Examples]:
    """The in-distribution images that tune the baselines, and those that test every method."""
    if is_captioned(name):
        fold = cross_validation_fold(len(whole), seed)[1]
        validation, test = fold[:0], fold[: splits.test]
    else:
        validation, test = validation_and_test(name, len(whole), splits.validation, splits.test)
    return as_examples(whole.take(validation)), as_examples(whole.take(test))
