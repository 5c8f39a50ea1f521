"""A user's good images, with their classes, and with each picture once."""

import logging
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from oodrepro.core.errors import UserError, unknown
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Collection, shuffled_order
from oodrepro.data.copies import OUTLINE, Sketches, first_copies, sketches_of
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import Shape
from oodrepro.measurements import Labels

logger = logging.getLogger(__name__)

_FIT_AGAIN = "Take it out, or add it to the training images and fit again."


class Good(NamedTuple):
    """Well mixed."""

    names: list[str]
    images: ImageSource
    # The same images, or the first of them, as a model takes them.
    for_model: ImageSource
    sketches: Sketches


def class_indices(collection: Collection, names: list[str], classes: Classes) -> Labels:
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
    folders = {PurePosixPath(name).parent for name in names}
    if collection.is_npz or collection.listed:
        is_sorted = collection.names_labels()
    elif len(folders) > 1 or collection.path.is_dir():
        is_sorted = folders != {PurePosixPath()}
    else:
        # An archive usually wraps its files in a folder.
        is_sorted = len(parts := folders.pop().parts) > 1 or any(
            classes.named(part) is not None for part in parts
        )
    return class_indices(collection, names, classes) if is_sorted else None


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
    sketches = sketches_of(sources[OUTLINE].images)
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
        sources[model_shape].take(kept[kept < (shown or len(order))]),
        sketches[kept],
    )


def require_left(collection: Collection, good: Good, fewest: int) -> None:
    if len(good.names) < fewest:
        raise UserError(
            f"{collection.path} has {len(good.names)} images that are no copies of training "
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
    labels = dict(zip(names, collection.labels(names), strict=True))
    indices = [index[label] for label in labels.values()]
    good = distinct(collection, names, indices, shape, model_shape=model_shape, shown=shown)
    classes.require_enough(
        [labels[n] for n in good.names], f"{collection.path}, less copies,", fewest
    )
    return good
