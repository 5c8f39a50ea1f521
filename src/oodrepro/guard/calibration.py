"""From good images that a detector has not learned from, to the references of its guard."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.detectors.base import Detector
from oodrepro.detectors.encoded import evenly_chosen, places_in_class
from oodrepro.evaluation.drift import GoodImages
from oodrepro.guard.learning import label_leads
from oodrepro.guard.references import ByClass, References, references_needed
from oodrepro.measurements import Labels, Scores
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

MOST_CROSS_FITTED = 2500
_FOLDS = 10
_CLASSES_NAMED = 10
_OWN = ("own_reference", "own_reference_labels", "own_reference_truth")

# Good images with their labels, and a detector to which they are new.
Fresh = tuple[Detector, Examples]


def cross_fitted(detector: Detector, training: Examples) -> Iterator[Fresh]:
    """Each tenth of every class, with a twin of the detector that was fitted on the rest."""
    folds, rows = places_in_class(training.targets) % _FOLDS, torch.arange(len(training.targets))
    chosen = evenly_chosen(training.targets, MOST_CROSS_FITTED)
    for fold in folds[chosen].unique():
        known, new = (
            Examples(training.images[part], training.targets[part])
            for part in (rows[folds != fold], chosen[folds[chosen] == fold])
        )
        yield detector.refitted(known, new), new


def own_labels(detector: Detector, images: Tensor, classes: int, *, reads_model: bool) -> Tensor:
    """Those that a guard can always find, whatever it is told."""
    return detector.predict(images) if reads_model else detector.likeliest_labels(images, classes)


def rescored(detector: Detector, pairs: Examples, scores: Scores, labels: Tensor) -> Scores:
    """`scores` are those of the `pairs`."""
    if torch.equal(labels, pairs.targets):
        return scores
    return detector.explain(Examples(pairs.images, labels)).scores


class Observed(NamedTuple):
    """Of each good image."""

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
        def observe(detector: Detector, good: Examples) -> tuple[NDArray[np.generic], ...]:
            scores = detector.explain(good).scores
            own = own_labels(detector, good.images, classes, reads_model=reads_model)
            likeliest = detector.likeliest_labels(good.images, classes) if reads_model else own
            return (
                *(good.targets.numpy(), scores),
                *(own.numpy(), rescored(detector, good, scores, own)),
                *((likeliest == good.targets).numpy(), label_leads(detector, good)),
            )

        return cls._make(map(np.concatenate, zip(*(observe(*p) for p in parts), strict=True)))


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
        return cls._with_own(given, *(arrays[name] for name in _OWN))

    def all_good(self) -> GoodImages:
        own = self.own or self.given
        return GoodImages(own.scores, own.labels, own.labels if self.truth is None else self.truth)

    def tensors(self) -> dict[str, Tensor]:
        arrays = {"reference": self.given.scores, "reference_labels": self.given.labels}
        every = (*arrays.items(), *zip(_OWN, self.all_good(), strict=True))
        return {name: torch.from_numpy(array) for name, array in every}

    def keeping(self, keep: float) -> "Calibration":
        own = self.own and replace(self.own, keep=keep)
        return self._replace(given=replace(self.given, keep=keep), own=own)

    def tell(self, classes: Sequence[str]) -> None:
        given = self.given
        logger.info(
            "Calibrated on %d images, to accept %g%% of good ones. The share that it will accept "
            "is between %.1f%% and %.1f%%, with 90%% confidence.",
            *(len(given.scores), 100 * given.keep),
            *(100 * share for share in given.accepted_range()),
        )
        if given.by_class != "never" and (rare := given.unpromised(classes)):
            more = len(rare) - _CLASSES_NAMED
            logger.warning(
                "It cannot promise that rate for %s%s. A class needs %d calibration images.",
                ", ".join(rare[:_CLASSES_NAMED]),
                f" and {more:,} more" if more > 0 else "",
                references_needed(given.keep),
            )
