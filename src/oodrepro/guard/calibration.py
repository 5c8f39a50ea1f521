"""From good images that a detector has not learned from, to the references of its guard."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.data.splits import Indices
from oodrepro.detectors.base import Detector
from oodrepro.detectors.verification import explain, likeliest_labels
from oodrepro.evaluation.drift import GoodImages
from oodrepro.guard.learning import MOST_CHECKED, label_leads
from oodrepro.guard.references import ByClass, References, references_needed
from oodrepro.measurements import Labels, Scores
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_CLASSES_NAMED, _IMAGES_NAMED = 10, 3
_OWN = ("own_reference", "own_reference_labels", "own_reference_truth")


class Fresh(NamedTuple):
    """Good images with their labels, and a detector to which they are new."""

    detector: Detector
    examples: Examples
    names: Sequence[str]


def some_of(classes: Sequence[str]) -> str:
    more = len(classes) - _CLASSES_NAMED
    return ", ".join(classes[:_CLASSES_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def own_labels(detector: Detector, images: Tensor, classes: int, *, reads_model: bool) -> Tensor:
    """Those that a guard can always find, whatever it is told."""
    return (
        detector.probe.predict(images)
        if reads_model
        else likeliest_labels(detector, images, classes)
    )


def rescored(detector: Detector, pairs: Examples, scores: Scores, labels: Tensor) -> Scores:
    """`scores` are those of the `pairs`."""
    if torch.equal(labels, pairs.targets):
        return scores
    return explain(detector, Examples(pairs.images, labels)).scores


class Observed(NamedTuple):
    """Of each good image."""

    names: NDArray[np.str_]
    labels: Labels
    scores: Scores
    own_labels: Labels
    own_scores: Scores
    # Whether the detector itself finds the label the likeliest.
    agrees: NDArray[np.bool_]
    # Of some images only.
    label_leads: NDArray[np.float64]

    @classmethod
    def of(cls, parts: Iterable[Fresh], classes: int, *, reads_model: bool) -> Self:
        found, leads = [], np.empty((0, 2))
        for detector, good, names in parts:
            scores = explain(detector, good).scores
            own = own_labels(detector, good.images, classes, reads_model=reads_model)
            likeliest = likeliest_labels(detector, good.images, classes) if reads_model else own
            given = np.array(names), good.targets.numpy(), scores
            agrees = (likeliest == good.targets).numpy()
            found.append((*given, own.numpy(), rescored(detector, good, scores, own), agrees))
            if len(leads) < MOST_CHECKED:
                leads = np.concatenate([leads, label_leads(detector, good)])
        return cls._make([*map(np.concatenate, zip(*found, strict=True)), leads])

    def take(self, rows: Indices) -> Self:
        return type(self)._make([*(each[rows] for each in self[:-1]), self.label_leads])

    def lowest(self, count: int = _IMAGES_NAMED) -> str:
        return ", ".join(self.names[self.scores.argsort()[: min(count, _IMAGES_NAMED)]])


class Calibration(NamedTuple):
    # For labels that come from outside or from a model: good images whose label is right.
    given: References
    # For the guard's own labels, and for drift: all good images. Format 3 added these.
    own: References | None = None
    # The label that came with each of those.
    truth: Labels | None = None

    @classmethod
    def of(
        cls, seen: Observed, right: NDArray[np.bool_], keep: float, by_class: ByClass
    ) -> "Calibration":
        """Only the `right` images set the threshold, unless they are too few for that."""
        rows = right if right.sum() >= references_needed(keep) else slice(None)
        given = References(keep, seen.scores[rows], seen.labels[rows], by_class)
        return cls._with_own(given, seen.own_scores, seen.own_labels, seen.labels)

    @classmethod
    def _with_own(
        cls, given: References, scores: Scores, labels: Labels, truth: Labels
    ) -> "Calibration":
        # The guard's own labels may pass over a class.
        by_class: ByClass = "where possible" if given.by_class == "always" else given.by_class
        return cls(given, References(given.keep, scores, labels, by_class), truth)

    @classmethod
    def under_true_labels(
        cls, seen: Observed, keep: float, by_class: ByClass, *, reads_model: bool
    ) -> "Calibration":
        """A detector that reads the model is asked about its predictions, not about the truth."""
        return cls.of(seen, (seen.labels == seen.own_labels) | (not reads_model), keep, by_class)

    @classmethod
    def stored(
        cls, tensors: Mapping[str, Tensor], keep: float, by_class: ByClass | None
    ) -> "Calibration":
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
        by_class = by_class or ("always" if "reference_labels" in arrays else "never")
        scores = arrays["reference"]
        labels = arrays.get("reference_labels", np.zeros(len(scores), np.int64))
        given = References(keep, scores, labels, by_class)
        if "own_reference" not in arrays:
            return cls(given)
        found = cls._with_own(given, *(arrays[name] for name in _OWN))
        return found._with_floors(*arrays["floors"].tolist()) if "floors" in arrays else found

    def _with_floors(self, given: float, own: float) -> "Calibration":
        return self._replace(
            given=replace(self.given, floor=given), own=self.own and replace(self.own, floor=own)
        )

    def above(self, foreign: Scores) -> "Calibration":
        """With floors above these scores."""
        own = self.own and self.own.above(foreign)
        return self._replace(given=self.given.above(foreign), own=own)

    def all_good(self) -> GoodImages:
        own = self.own or self.given
        return GoodImages(own.scores, own.labels, own.labels if self.truth is None else self.truth)

    def tensors(self) -> dict[str, Tensor]:
        arrays = {"reference": self.given.scores, "reference_labels": self.given.labels}
        arrays["floors"] = np.array([self.given.floor, (self.own or self.given).floor])
        every = (*arrays.items(), *zip(_OWN, self.all_good(), strict=True))
        return {name: torch.from_numpy(array) for name, array in every}

    def with_classes(self, other: "Calibration", classes: Labels) -> "Calibration":
        """With the `other`'s images of these classes added."""
        rows, old = np.isin(other.given.labels, classes), other.all_good()
        given = replace(
            self.given,
            scores=np.append(self.given.scores, other.given.scores[rows]),
            labels=np.append(self.given.labels, other.given.labels[rows]),
        )
        pairs, rows = zip(self.all_good(), old, strict=True), np.isin(old.truth, classes)
        return self._with_own(given, *(np.append(ours, theirs[rows]) for ours, theirs in pairs))

    def keeping(self, keep: float) -> "Calibration":
        own = self.own and replace(self.own, keep=keep)
        return self._replace(given=replace(self.given, keep=keep), own=own)

    def tell(self, classes: Sequence[str], seen: Observed) -> None:
        given = self.given
        logger.info(
            "Calibrated on %d images, to accept %g%% of good ones. The share that it will accept "
            "is between %.1f%% and %.1f%%, with 90%% confidence.",
            *(len(given.scores), 100 * given.keep),
            *(100 * share for share in given.accepted_range()),
        )
        logger.info("The images that score lowest set the threshold: %s.", seen.lowest())
        if given.by_class != "never" and (rare := given.unpromised(classes)):
            logger.warning(
                "That rate is not guaranteed for %s. A class needs %d calibration images.",
                some_of(rare),
                references_needed(given.keep),
            )
