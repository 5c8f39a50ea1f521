"""A user's good images, with their classes, and with each picture once."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.core.errors import UserError, unknown
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Collection, shuffled_order
from oodrepro.data.copies import OUTLINE, Sketches, first_copies, sketches_of
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import Shape
from oodrepro.data.splits import Indices
from oodrepro.measure.examples import as_examples, as_images
from oodrepro.measurements import Labels
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

# The class of images that lie in no class folders.
_ONLY_CLASS = "good"
_FIT_AGAIN = "Take it out, or add it to the training images and fit again."


@dataclass(frozen=True, eq=False)
class Good:
    """Well mixed."""

    names: list[str]
    images: ImageSource
    outlines: NDArray[np.uint8]
    # As a model takes them: the images that were read, or the first of those.
    for_model: ImageSource

    @property
    def labels(self) -> Labels:
        assert self.images.labels is not None
        return self.images.labels

    @cached_property
    def pixels(self) -> Tensor:
        return as_images(self.images)

    @cached_property
    def examples(self) -> Examples:
        return as_examples(self.images)

    @cached_property
    def sketches(self) -> Sketches:
        return sketches_of(self.outlines)

    def take(self, rows: Indices) -> "Good":
        names = [self.names[row] for row in rows]
        return Good(names, self.images.take(rows), self.outlines[rows], self.for_model)


def _is_sorted(collection: Collection, names: list[str], classes: Classes) -> bool:
    if collection.is_npz or collection.listed:
        return collection.names_labels()
    folders = {PurePosixPath(name).parent for name in names}
    if len(folders) > 1 or collection.path.is_dir():
        return folders != {PurePosixPath()}
    # An archive usually wraps its files in a folder.
    parts = folders.pop().parts
    return len(parts) > 1 or any(classes.named(part) is not None for part in parts)


def training_labels(collection: Collection, names: list[str]) -> list[str]:
    """Images that are sorted into no classes make one."""
    is_sorted = _is_sorted(collection, names, Classes([]))
    if collection.is_npz:
        with np.load(collection.path) as arrays:
            # A second array may be the classes, under another name than y.
            is_sorted = len(arrays) > 1
    return collection.labels(names) if is_sorted else [_ONLY_CLASS] * len(names)


def class_indices(collection: Collection, names: list[str], classes: Classes) -> Labels:
    if len(classes) == 1 and not _is_sorted(collection, names, classes):
        return np.zeros(len(names), np.int64)
    labels = collection.labels(names, all_classes=False)
    found = {label: classes.named(label) for label in labels}
    if collection.is_npz or collection.listed:
        found = classes.meanings(labels)
    if strange := sorted(label for label in found if found[label] is None):
        complaint = unknown("class", strange[0], classes.names[:20])
        raise UserError(f"{collection.path}: {complaint} {_FIT_AGAIN}")
    return np.array([found[label] for label in labels])


def class_indices_if_any(
    collection: Collection, names: list[str], classes: Classes
) -> Labels | None:
    is_known = len(classes) == 1 or _is_sorted(collection, names, classes)
    return class_indices(collection, names, classes) if is_known else None


def distinct(
    collection: Collection,
    names: list[str],
    labels: Sequence[int] | Labels | None,
    shape: Shape,
    *,
    training: Sketches | None = None,
    model_shape: Shape | None = None,
    shown: int | None = None,
) -> Good:
    """Without copies of each other or of `training` images. A model is `shown` only so many."""
    order, model_shape = shuffled_order(names), model_shape or shape
    wanted = {model_shape: order[:shown]} | {shape: order, OUTLINE: order}
    sources = collection.decoded_at(names, wanted, None if labels is None else np.array(labels))
    sketches = sketches_of(outlines := sources[OUTLINE].images)
    known = sketches[:0] if training is None else training
    firsts = first_copies(np.concatenate([known, sketches]))[len(known) :] - len(known)
    if (classes := sources[shape].labels) is not None:
        # A flawed part beside its flawless twin, say, is another picture of another class.
        first = firsts.clip(min=0)
        differs = (firsts >= 0) & (classes != classes[first]) & (sketches != sketches[first]).any(1)
        firsts[differs] = np.flatnonzero(differs)
    is_first = firsts == np.arange(len(order))
    for are_out, kind in ((firsts < 0, "training images"), (~is_first & (firsts >= 0), "others")):
        if are_out.any():
            example = names[order[are_out][0]]
            logger.warning(
                "%s: %d images are copies of %s, such as %s, and are left out.",
                *(collection.path, are_out.sum(), kind, example),
            )
    kept = np.flatnonzero(is_first)
    return Good(
        [names[row] for row in order[kept]],
        sources[shape].take(kept),
        outlines[kept],
        sources[model_shape].take(kept[kept < (shown or len(order))]),
    )


def require_left(collection: Collection, good: Good, fewest: int) -> None:
    if len(good.names) < fewest:
        raise UserError(
            f"{collection.path} has {len(good.names)} images that are not copies of training "
            f"images or of each other. Supply at least {fewest}."
        )


def training_images(
    collection: Collection,
    names: list[str],
    classes: Classes,
    fewest: int,
    shape: Shape,
    model_shape: Shape | None = None,
    shown: int | None = None,
) -> Good:
    index = {name: position for position, name in enumerate(classes.names)}
    labels = dict(zip(names, training_labels(collection, names), strict=True))
    indices = [index[label] for label in labels.values()]
    good = distinct(collection, names, indices, shape, model_shape=model_shape, shown=shown)
    classes.require_enough(
        [labels[n] for n in good.names], f"{collection.path}, less copies,", fewest
    )
    return good
