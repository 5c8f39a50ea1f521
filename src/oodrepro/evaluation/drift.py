"""Whether a batch scores lower than the calibration images of the same classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import signal, stats

from oodrepro.measurements import Labels, Scores

_FEWEST_IMAGES = 20
# At most this share of good batches is said to have drifted.
_FALSE_ALARMS = 0.01
_TAIL = 0.05
# What could be seen is what raises the alarm so often.
_POWER = 0.8
# In mean rank. More images of a class that is often mistaken for another lower it about so much.
_LEEWAY = 0.05


@dataclass(frozen=True)
class Drift:
    drifted: bool
    p_value: float
    # The shares of the batch, and of good images, that score below nearly all calibration images.
    low: float
    expected_low: float
    # The least share of plainly unwanted images that would be noticed. 1 if none would.
    noticeable: float

    def __str__(self) -> str:
        finding = "The batch has drifted" if self.drifted else "No sign that the batch has drifted"
        chance = "< 0.0001" if self.p_value < 1e-4 else f"= {self.p_value:.2g}"
        limit = f" Up to {self.noticeable:.0%} of unwanted images could go unnoticed."
        return (
            f"{finding} from the calibration images (p {chance}). {self.low:.0%} of it scores as "
            f"low as their lowest {self.expected_low:.0%}.{'' if self.drifted else limit}"
        )


class _Class(NamedTuple):
    scores: Scores
    # Sorted.
    references: Scores

    @property
    def rank(self) -> int:
        return max(1, int(_TAIL * (len(self.references) + 1)))

    def chances_of_low(self) -> Scores:
        """Of each count. The share of good images below a reference has a beta distribution."""
        count, above = len(self.scores), len(self.references) + 1 - self.rank
        return np.asarray(stats.betabinom.pmf(np.arange(count + 1), count, self.rank, above))


def _chance_of_shift(classes: Sequence[_Class]) -> float:
    """Van Elteren's rank test, on one side."""
    lead = weights = 0.0
    for scores, references in classes:
        places = [np.searchsorted(references, scores, side) for side in ("left", "right")]
        weight = len(scores) * len(references) / (len(scores) + len(references) + 1)
        lead += weight * (float(np.mean(places)) / len(references) - 0.5 + _LEEWAY)
        weights += weight
    return float(stats.norm.cdf(lead / np.sqrt(weights / 12)))


def drift_of(
    scores: Scores, labels: Labels, references: Scores, reference_labels: Labels
) -> Drift | None:
    """Two tests, for a fall of all scores and for a few strange images. None for a tiny batch.

    Both allow for the chance in the references, which every image of the batch shares.
    """
    if len(scores) < _FEWEST_IMAGES:
        return None
    scores, known = (
        np.where(np.isfinite(scores), scores, -np.inf),
        np.isin(labels, reference_labels),
    )
    classes = [
        _Class(scores[labels == label], np.sort(references[reference_labels == label]))
        for label in np.unique(labels[known])
    ] + [_Class(scores[~known], np.sort(references))] * (not known.all())
    low = sum(int((each.scores < each.references[each.rank - 1]).sum()) for each in classes)
    chances = reduce(signal.convolve, (each.chances_of_low() for each in classes)).clip(min=0)
    at_least = chances[::-1].cumsum()[::-1]
    p_value = min(1.0, 2 * min(_chance_of_shift(classes), float(at_least[low])))
    alarming, few = np.sum(2 * at_least > _FALSE_ALARMS), np.sum(at_least >= _POWER) - 1
    return Drift(
        p_value <= _FALSE_ALARMS,
        p_value,
        low / len(scores),
        float(at_least[1:].sum()) / len(scores),
        min(1.0, float((alarming - few) / max(1, len(scores) - few))),
    )
