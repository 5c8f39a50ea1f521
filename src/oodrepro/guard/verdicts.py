"""What a guard says of images."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oodrepro.compute.runtime import as_tensor, map_batches
from oodrepro.core.errors import UserError
from oodrepro.data.decoding import UnreadableError
from oodrepro.data.pixels import Shape, fitted
from oodrepro.detectors.verification import explain
from oodrepro.guard.calibration import own_labels, rescored
from oodrepro.guard.own_model import better_order
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.guard.record import Guard
from oodrepro.training.objective import Examples

# So many verdicts show whether a model numbers the classes as the guard does.
_FEWEST_TO_TELL, MOST_TO_TELL = 10, 200
_IMAGES_AT_ONCE = 100
UNREADABLE = "unreadable: "

# One image, at the guard's shape and at its model's.
Shaped = Mapping[Shape, NDArray[np.uint8]]


@dataclass(frozen=True)
class Verdict:
    """What a guard says about one image.

    Attributes:
        label: The class under which the image was judged.
        score: The detector's score. Larger means more in-distribution.
        p_value: The share of calibration images that score at least as low.
        accepted: Whether the p-value is high enough, which is above 0.05 by default.
        reason: For a rejected image, the strongest evidence against it.
        looks_like: From a pretrained verifier, the class that fits the image best.
        nearest: The names of the nearest training images, if the guard has kept them.
    """

    label: str
    score: float
    p_value: float
    accepted: bool
    reason: str
    looks_like: str = ""
    nearest: tuple[str, ...] = ()
    # The guard's own label and its score, by which a wrong label is no drift.
    own: tuple[int, float] | None = field(default=None, repr=False, compare=False)

    @property
    def unreadable(self) -> bool:
        """Whether the image was rejected because it could not be read."""
        return self.reason.startswith(UNREADABLE)


def shaped(guard: Guard, image: Image.Image) -> Shaped:
    return {shape: fitted(image, shape) for shape in {guard.shape, guard.model_shape}}


def judge(guard: Guard, batch: Sequence[Shaped], indices: Sequence[int] | None) -> list[Verdict]:
    """Under the classes in `indices`, or else the model's labels, or else the guard's own."""

    def stacked(shape: Shape) -> Tensor:
        return as_tensor(np.stack([image[shape] for image in batch]))

    images, detector, names = stacked(guard.shape), guard.detector, guard.header.classes
    references, own_references = guard.calibration.given, guard.calibration.own
    find_own = partial(own_labels, detector, images, len(names), reads_model=guard.reads_model)
    own = find_own() if own_references else None
    if indices is not None:
        labels = torch.tensor(indices)
    elif guard.is_tied:
        labels = detector.probe.predict(images)
    elif guard.model:
        labels = map_batches(guard.model, guard.model.device, stacked(guard.model_shape)).argmax(1)
    else:
        labels, references = find_own() if own is None else own, own_references or references
    pairs = Examples(images, labels)
    scores, reasons, judged, alike, nearest = explain(detector, pairs)
    own_scores = scores if own is None else rescored(detector, pairs, scores, own)
    p_values = references.p_values(scores, labels.numpy()) * judged
    accepted, kept = references.accepts(p_values), guard.header.remembered

    def verdict(row: int) -> Verdict:
        reason = (reasons[row] or guard.header.method) if np.isfinite(scores[row]) else "no score"
        return Verdict(
            names[labels[row]],
            float(scores[row]),
            float(p_values[row]),
            bool(accepted[row]),
            "" if accepted[row] else reason,
            "" if alike is None else names[alike[row]],
            () if nearest is None or not kept else tuple(kept[at] for at in nearest[row]),
            None if own is None else (int(own[row]), float(own_scores[row])),
        )

    return list(map(verdict, range(len(scores))))


def verdicts_of(
    guard: Guard, images: Iterable[Image.Image | UnreadableError], indices: Sequence[int] | None
) -> Iterator[Verdict]:
    """As `judge`, for a stream of any length. An image that could not be read is rejected."""

    def unread(cause: str, index: int) -> Verdict:
        label = "" if index == NO_LABEL else guard.header.classes[index]
        return Verdict(label, np.nan, 0.0, False, UNREADABLE + cause)

    # Only the cause is kept, since an error holds on to its file's contents.
    stream = enumerate(
        image.cause if isinstance(image, UnreadableError) else shaped(guard, image)
        for image in images
    )
    while batch := list(islice(stream, _IMAGES_AT_ONCE)):
        read = {row: image for row, image in batch if not isinstance(image, str)}
        labels = indices and [indices[row] for row in read]
        judged = iter(judge(guard, list(read.values()), labels) if read else ())
        for row, image in batch:
            index = indices[row] if indices else NO_LABEL
            yield unread(image, index) if isinstance(image, str) else next(judged)


def require_class_order(guard: Guard, by_model: Iterable[Verdict]) -> None:
    """A model that was not there at the fitting may number the classes otherwise."""
    if guard.reads_model or not guard.model:
        return
    pairs = [(guard.classes.index(each.label), each.own[0]) for each in by_model if each.own]
    if len(pairs) >= _FEWEST_TO_TELL:
        predicted, own = np.array(pairs[-MOST_TO_TELL:]).T
        if order := better_order(guard.model, guard.classes, predicted, own):
            raise UserError(
                f"The model orders the classes alphabetically: {', '.join(order[:5])}. "
                "Give --class-map, or give the model to `fit` or `calibrate` first."
            )
