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
# In mean rank. A smaller fall is within the error of cross-fitting.
_LEEWAY = 0.05
# Of expectation-maximisation, and the count that keeps an absent class's weight above zero.
_STEPS, _TRACE = 30, 0.01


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


class GoodImages(NamedTuple):
    scores: Scores
    # What each was scored under, and what it is.
    labels: Labels
    truth: Labels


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


def _weights(labels: Labels, good: GoodImages) -> Scores:
    """What turns the good images into the mix of true classes that best explains these labels."""
    classes = 1 + max(labels.max(), good.labels.max())
    asked, weights = np.bincount(labels, minlength=classes) + _TRACE, np.ones(len(good.labels))
    for _ in range(_STEPS):
        lacking = asked[good.labels] / np.bincount(good.labels, weights)[good.labels]
        weights *= (
            np.bincount(good.truth, lacking)[good.truth] / np.bincount(good.truth)[good.truth]
        )
    return weights


def _evened(scores: Scores, weights: Scores) -> Scores:
    """Sorted values of equal weight, and no more of them than these are worth."""
    count = round(weights.sum() ** 2 / np.square(weights).sum())
    ranks = np.arange(1, count + 1) / (count + 1)
    return np.asarray(np.quantile(scores, ranks, weights=weights, method="inverted_cdf"))


def drift_of(scores: Scores, labels: Labels, good: GoodImages) -> Drift | None:
    """Two tests, for a fall of all scores and for a few strange images. None for a tiny batch.

    Both allow for the chance in the references, which every image of the batch shares.
    """
    if len(scores) < _FEWEST_IMAGES:
        return None
    scores, weights = np.where(np.isfinite(scores), scores, -np.inf), _weights(labels, good)
    known, classes = np.isin(labels, good.labels), []
    for label in np.unique(labels[known]):
        own = good.labels == label
        classes.append(_Class(scores[labels == label], _evened(good.scores[own], weights[own])))
    if not known.all():
        classes.append(_Class(scores[~known], np.sort(good.scores)))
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
