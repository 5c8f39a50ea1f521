"""A fitted guard, loaded from its file."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oodrepro.adapters.hub.encoder import encoder_address
from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import as_tensor, choose_device, map_batches
from oodrepro.core.errors import UserError
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Location
from oodrepro.data.decoding import UnreadableError
from oodrepro.data.pixels import Shape, fitted
from oodrepro.detectors.base import readers_of
from oodrepro.detectors.probe import Predictor, Probe
from oodrepro.evaluation.drift import Drift, drift_of
from oodrepro.formats import v1
from oodrepro.formats.detectors import load_detector, load_detector_header, refusal, refusing_damage
from oodrepro.guard.calibration import Calibration, own_labels, rescored
from oodrepro.guard.given_images import GivenImage, attempt, one_by_one
from oodrepro.guard.own_detector import MethodSource, address_of
from oodrepro.guard.own_model import better_order, open_model
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.guard.verifier_file import (
    VerifierHeader,
    is_its_model,
    reads_model,
    score_test_cards,
    scores_alike,
)
from oodrepro.networks.model import Model
from oodrepro.training.objective import Examples

_IMAGES_AT_ONCE = 100
_FEWEST_TO_TELL, _MOST_TO_TELL = 10, 200
_UNREADABLE = "unreadable: "


@dataclass(frozen=True)
class Verdict:
    label: str
    # Larger means more in-distribution.
    score: float
    p_value: float
    accepted: bool
    # For a rejected image, the evidence that speaks most against it.
    reason: str
    # From a pretrained verifier: the class that fits best, and the nearest training images' names.
    looks_like: str = ""
    nearest: tuple[str, ...] = ()
    # The guard's own label and its score, by which a wrong label is no drift.
    _own: tuple[int, float] | None = field(default=None, repr=False, compare=False)

    @property
    def unreadable(self) -> bool:
        return self.reason.startswith(_UNREADABLE)


class Verifier:
    """A guard from `fit`, with the model that it checks if that is given.

    `accept` replaces its share of good images to accept. `detector` names a user's own again.
    `encoder` says where a pretrained verifier's encoder lies now.
    """

    @isolated()
    def __init__(
        self,
        path: Location,
        model: ModelSource | None = None,
        *,
        size: int | None = None,
        class_map: Location | None = None,
        detector: MethodSource | None = None,
        encoder: Location | None = None,
        accept: float | None = None,
        device: str = "auto",
    ) -> None:
        code = None if detector is None else address_of(detector)
        self._made = header = load_detector_header(Path(path), VerifierHeader, code)
        if encoder is not None:
            if not header.spec.encoder:
                raise UserError(f"{path} has no pretrained encoder. Leave that out.")
            header.spec.settings["encoder"] = encoder_address(encoder)
        self._classes = Classes(header.classes)
        self._device = choose_device(device)
        self._classifier, self._model_shape = None, header.shape
        self._shape = header.shape
        # The model's labels beside the guard's own.
        self._recent = deque[tuple[int, int]](maxlen=_MOST_TO_TELL)
        probe = Predictor()
        reading = self._reading(class_map)
        if model is not None:
            self._classifier = open_model(
                model, self._classes, size, header.model_shape, self._device, reading
            )
            self._model_shape = self._classifier.shape
        if header.model_fingerprint is not None:
            with refusing_damage(Path(path)):
                probe = Probe(self._same_model(Path(path)), readers_of([header.spec]))
            # The same size, but framed as the model asks.
            self._shape = self._model_shape
        self._saved = load_detector(Path(path), header, probe, self._device)
        self._detector, self._reads = self._saved.detector, reads_model(header.method, header.spec)
        with refusing_damage(Path(path)):
            keep = header.spec.settings["keep"]
            self._calibration = Calibration.stored(self._saved.beside, keep, header.by_class)
            self._try_out(Path(path))
            self._depth = {} if self._is_blind_to_the_dark() else header.depth
        if accept is not None:
            self._calibration = self._calibration.keeping(accept)
            self._calibration.given.require_usable(header.classes)

    def _try_out(self, path: Path) -> None:
        """What the checksum cannot show: other code, or damage to a file that has none."""
        made = self._made
        if made.test_card_scores is None:
            card = Image.radial_gradient("L").convert("RGB")
            if not np.isfinite(self._judge([self._shaped(card)], [0])[0].score):
                raise refusal(path)
            return
        now = score_test_cards(self._detector, made.shape, self._device)
        if not scores_alike(now, np.array(made.test_card_scores), self._calibration.given.scores):
            whose = "model or the detector" if made.plugin else "model"
            raise UserError(
                f"The {whose} computes something else than when {path} was fitted, so its "
                "p-values do not hold. Give the same code, or fit again."
            )

    def _is_blind_to_the_dark(self) -> bool:
        if "depth" in self._made.model_fields_set:
            return False
        shaped = [self._shaped(Image.fromarray(each)) for each in v1.dark_images(self._shape)]
        return any(verdict.accepted for verdict in self._judge(shaped, None))

    def _reading(self, class_map: Location | None) -> ModelReading:
        """A guard that reads no model's insides may check another model than its first."""
        stored = self._made.reading
        asked = stored if class_map is None else ModelReading.asked(self._classes, class_map)
        if self._made.model_fingerprint is None:
            return ModelReading(class_map=asked.class_map)
        if asked.class_map != stored.class_map:
            raise UserError(f"The guard was not fitted with {class_map}. Leave that out.")
        return stored

    def _same_model(self, path: Path) -> Model:
        made, model = self._made, self._classifier
        if not (model and tuple(self._model_shape) == made.shape and is_its_model(made, model)):
            raise UserError(
                f"{path} works only with the model that it was fitted with, at {made.shape}. "
                "Give that model, or fit the default guard, which needs none."
            )
        return model

    @property
    def classes(self) -> list[str]:
        return list(self._classes.names)

    @isolated(draws=False)
    def check(self, images: GivenImage | Iterable[GivenImage], labels: Any = None) -> list[Verdict]:
        """Judge one image or many under their labels, given as names or integer indices.

        An image is a path, a file's bytes, a Pillow image, an array or a tensor. Without labels,
        the model's predictions serve, or else the guard's own. An image that cannot be read is
        rejected, and its verdict says why.
        """
        indices = None if labels is None else self._indices(labels)
        given = one_by_one(images, None if indices is None else len(indices))
        if indices is not None and len(indices) != len(given):
            raise UserError(f"There are {len(given)} images. Give as many labels.")
        read = (attempt(image, place, self._depth) for place, image in enumerate(given))
        return self._checked(list(self._verdicts(read, indices)), by_model=indices is None)

    def drift(self, verdicts: Iterable[Verdict]) -> Drift | None:
        """Whether these, as a whole, are worse than the calibration images. None if too few."""
        read = [each for each in verdicts if not each.unreadable]
        pairs = [each._own or (self._classes.index(each.label), each.score) for each in read]
        labels, scores = np.reshape(pairs, (-1, 2)).T
        good = self._calibration.all_good()
        # An old file may not know its references' labels.
        return drift_of(scores, labels.astype(np.int64) * good.labels.any(), good)

    def _checked(self, verdicts: list[Verdict], *, by_model: bool) -> list[Verdict]:
        """A model that was not there at the fitting may number the classes otherwise."""
        if not by_model or self._reads or not self._classifier:
            return verdicts
        self._recent.extend((self._classes.index(v.label), v._own[0]) for v in verdicts if v._own)
        if len(pairs := list(self._recent)) >= _FEWEST_TO_TELL:
            predicted, own = np.array(pairs).T
            if order := better_order(self._classifier, self._classes, predicted, own):
                raise UserError(
                    f"The model's outputs follow the classes as text: {', '.join(order[:5])}. "
                    "Give --class-map, or give the model to `fit` or `calibrate` first."
                )
        return verdicts

    def _indices(self, labels: Any) -> list[int]:
        labels = labels.tolist() if hasattr(labels, "tolist") else labels
        is_one = isinstance(labels, str) or not isinstance(labels, Iterable)
        try:
            return [self._classes.index(label) for label in ([labels] if is_one else labels)]
        except TypeError as error:
            raise UserError("Give each label as a class's name or its integer index.") from error

    def _verdicts(
        self, images: Iterable[Image.Image | UnreadableError], indices: Sequence[int] | None
    ) -> Iterator[Verdict]:
        # Only the cause is kept, since an error holds on to its file's contents.
        shaped = enumerate(
            image.cause if isinstance(image, UnreadableError) else self._shaped(image)
            for image in images
        )
        while batch := list(islice(shaped, _IMAGES_AT_ONCE)):
            read = {row: image for row, image in batch if not isinstance(image, str)}
            labels = indices and [indices[row] for row in read]
            judged = iter(self._judge(list(read.values()), labels) if read else ())
            for row, image in batch:
                index = indices[row] if indices else NO_LABEL
                yield self._unread(image, index) if isinstance(image, str) else next(judged)

    def _unread(self, cause: str, index: int) -> Verdict:
        label = "" if index == NO_LABEL else self._classes.names[index]
        return Verdict(label, np.nan, 0.0, False, _UNREADABLE + cause)

    def _shaped(self, image: Image.Image) -> dict[Shape, NDArray[np.uint8]]:
        return {shape: fitted(image, shape) for shape in {self._shape, self._model_shape}}

    def _judge(
        self, shaped: Sequence[Mapping[Shape, NDArray[np.uint8]]], indices: Sequence[int] | None
    ) -> list[Verdict]:
        def stacked(shape: Shape) -> Tensor:
            return as_tensor(np.stack([image[shape] for image in shaped]))

        images, detector, made = stacked(self._shape), self._detector, self._made
        references, own_references, _ = self._calibration
        find_own = partial(
            own_labels, detector, images, len(self._classes), reads_model=self._reads
        )
        own = find_own() if own_references else None
        if indices is not None:
            labels = torch.tensor(indices)
        elif made.model_fingerprint is not None:
            labels = detector.predict(images)
        elif self._classifier:
            logits = map_batches(self._classifier, self._device, stacked(self._model_shape))
            labels = logits.argmax(1)
        else:
            labels, references = find_own() if own is None else own, own_references or references
        pairs = Examples(images, labels)
        scores, reasons, judged, alike, nearest = detector.explain(pairs)
        own_scores = scores if own is None else rescored(detector, pairs, scores, own)
        p_values = references.p_values(scores, labels.numpy()) * judged
        accepted = references.accepts(p_values)
        names, kept = self._classes.names, made.remembered

        def verdict(row: int) -> Verdict:
            reason = (reasons[row] or made.method) if np.isfinite(scores[row]) else "no score"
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
