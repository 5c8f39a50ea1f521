"""How rare a value is among in-distribution images. Low values are the rare ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import betaincinv
from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.compute.runtime import joined
from oodrepro.core.errors import UserError
from oodrepro.detectors.base import Detector, threshold_keeping
from oodrepro.measurements import Scores

# In deviations of the reference values.
_BANDWIDTH = 0.1
_AT_ONCE = 500

Labels = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class LowerTail:
    """The share of the reference values below a value, smoothed with a logistic kernel.

    Unlike a count, it has a gradient, and it still ranks the values beyond every reference.
    """

    reference: Tensor

    def log_share(self, values: Tensor) -> Tensor:
        scale = float(_BANDWIDTH * self.reference.std(correction=0).clamp(min=torch.finfo().eps))
        reference = self.reference.to(values.device)
        parts = (logsigmoid((part[:, None] - reference) / scale) for part in values.split(_AT_ONCE))
        return joined(below.logsumexp(1) for below in parts) - math.log(len(reference))


def references_needed(keep: float) -> int:
    """With fewer, no p-value is low enough to reject an image."""
    if not 0 < round(1 - keep, 9) < 1:
        raise UserError(f"accept is {keep}. Choose a share between 0 and 1, such as 0.99.")
    return max(1, math.ceil(round(1 / round(1 - keep, 9), 6)) - 1)


def require_enough(keep: float, count: int, whose: str = "") -> None:
    if count < (needed := references_needed(keep)):
        most = math.floor(10_000 * count / (count + 1)) / 10_000
        lower = f"Accept at most {most:g}, or give" if count else "Give"
        raise UserError(
            f"Accepting {keep} takes {needed:,} calibration images{whose}, and there are "
            f"{count:,}, so nothing would be rejected. {lower} `oodrepro calibrate` more."
        )


def accepted_range(keep: float, count: int) -> tuple[float, float]:
    """Nine in ten draws of `count` references accept a share of fresh images in this range."""
    rank = _threshold_rank(keep, count)
    low, high = betaincinv(count + 1 - rank, rank, [0.05, 0.95])
    return float(low), float(high)


def _threshold_rank(keep: float, count: int) -> int:
    return int(round((1 - keep) * (1 + count), 9))


def require_enough_of_each(keep: float, labels: Labels, classes: Sequence[str]) -> None:
    counts = np.bincount(labels, minlength=len(classes))
    require_enough(keep, int(counts.min()), f" labelled '{classes[int(counts.argmin())]}'")


def _conformal(reference: Scores, scores: Scores) -> Scores:
    at_or_below = np.searchsorted(np.sort(reference), scores, side="right")
    return (1 + at_or_below) / (1 + len(reference))


@dataclass(frozen=True, eq=False)
class Calibrated:
    """Any detector, with conformal p-values. It accepts at least `keep` of fresh images."""

    detector: Detector
    keep: float
    reference: Scores
    # The label of each reference, if an image is held only against those of its own label.
    labels: Labels | None = None

    @classmethod
    def on(cls, held_out: Tensor, detector: Detector, keep: float) -> Self:
        """The detector must be fitted and tuned already."""
        return cls(detector, keep, detector.reference_scores(held_out))

    def require_usable(self, classes: Sequence[str]) -> None:
        """Refuse references that could not reject an image."""
        if broken := np.count_nonzero(~np.isfinite(self.reference)):
            raise UserError(
                f"The detector gives {broken:,} calibration images no finite score. "
                "Check the model and the images, or choose another method."
            )
        if self.labels is None:
            require_enough(self.keep, len(self.reference))
        else:
            require_enough_of_each(self.keep, self.labels, classes)
        if self.reference.min() == self.reference.max():
            raise UserError(
                "The detector gives every calibration image the same score, so it has learned "
                "nothing. Check that the images differ, and the model, or choose another method."
            )

    def p_values(self, scores: Scores, labels: Labels | None = None) -> Scores:
        """A fresh in-distribution image gets p <= a with probability at most a.

        A score that is not finite gets 0.
        """
        if self.labels is None:
            found = _conformal(self.reference, scores)
        else:
            assert labels is not None
            found = np.zeros(len(scores))
            for label in np.intersect1d(labels, self.labels):
                members = labels == label
                found[members] = _conformal(self.reference[self.labels == label], scores[members])
        return np.where(np.isfinite(scores), found, 0.0)

    def accepts(self, scores: Scores, labels: Labels | None = None) -> NDArray[np.bool_]:
        return self.p_values(scores, labels) > round(1 - self.keep, 9)

    @property
    def threshold(self) -> float:
        """The lowest score that is accepted. Too few references reject nothing."""
        rank = _threshold_rank(self.keep, len(self.reference))
        return float(np.sort(self.reference)[rank - 1]) if rank else -math.inf

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        """What the benchmark records of the decisions on these images."""
        detector, threshold = self.detector, self.threshold
        if detector.has_own_threshold:
            # Eq. 5 of DVN. It is ours, or the next reference score above ours.
            threshold = threshold_keeping(self.reference, self.keep)
        kept, let_in = (detector.score(images) >= threshold for images in (clean, negatives))
        return {
            "threshold": threshold,
            "clean_accepted": 100 * float(kept.mean()),
            "negatives_accepted": 100 * float(let_in.mean()),
        } | detector.rejection_details(negatives, ~let_in)
