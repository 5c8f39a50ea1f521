"""Whether too many images of a batch score below nearly all calibration images.

The share of good images below a calibration image's score has a beta distribution, whatever the
scores are. So the count of them in a batch is beta-binomial, and that is the whole test. Both sides
count only for as many independent images of the batch's classes as they are worth.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from oodrepro.measurements import Labels, Scores

_FEWEST_IMAGES = 20
# At most this share of good batches is said to have drifted.
_FALSE_ALARMS = 0.01
_TAIL = 0.05
# So many sources may take turns in a stream.
_MOST_CAMERAS = 12
# What could be seen is what raises the alarm so often.
_POWER = 0.8
# Of expectation-maximisation, and the count that keeps an absent class's weight above zero.
_STEPS, _TRACE = 30, 0.01


@dataclass(frozen=True)
class Drift:
    """The result of a test for drift. `print` gives it as a sentence.

    Attributes:
        drifted: Whether `p_value` is 0.01 or less.
        p_value: The chance that a batch of in-distribution images has at least as many low scores.
        low: The share of the batch that scores below nearly all calibration images.
        expected_low: The same share for in-distribution images.
        noticeable: The smallest share of clearly OOD images that the test would usually detect.
    """

    drifted: bool
    p_value: float
    low: float
    expected_low: float
    noticeable: float

    def __str__(self) -> str:
        finding = "The batch has drifted" if self.drifted else "No sign that the batch has drifted"
        chance = "< 0.0001" if self.p_value < 1e-4 else f"= {self.p_value:.2g}"
        limit = f" Up to {self.noticeable:.0%} of unwanted images could go unnoticed."
        return (
            f"{finding} from the calibration images (p {chance}). {self.low:.0%} of its images "
            f"score low, where {self.expected_low:.0%} is expected.{'' if self.drifted else limit}"
        )


class GoodImages(NamedTuple):
    scores: Scores
    # What each was scored under, and what it is.
    labels: Labels
    truth: Labels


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


def _ranks(scores: Scores, good: GoodImages) -> Scores:
    """Among the good images, from 0 to 1."""
    return np.interp(scores, np.sort(good.scores), np.linspace(0, 1, len(good.scores)))


def _unlike_the_last(values: Scores, step: int = 1) -> float:
    """What an image is worth, given how it correlates with the one so many places before it."""
    # Von Neumann's ratio estimates 1 - r, and a series is worth (1 - r) / (1 + r) of its length.
    change = np.square(values[step:] - values[:-step]).mean()
    unlike = min(1, change / max(2 * values.var(), 1e-12))
    return float(unlike / (2 - unlike))


def _unlike_the_nearest(ranks: Scores, labels: Labels) -> float:
    """The same in any order: n independent images of a label lie about 1 / n apart in rank."""
    order = np.lexsort((ranks, labels))
    gaps = np.diff((2 * labels + ranks)[order], prepend=-1)
    # This mean is 0.63 for independent images, and at most 1 / m for m equal frames of each.
    apart = np.minimum(1, gaps * np.bincount(labels)[labels[order]]).mean()
    return float(apart / max(apart, 1 - apart))


def _worth(scores: Scores, labels: Labels | None, good: GoodImages) -> float:
    """What one image counts for. Frames of a scene score alike, and so count for less than 1."""
    if len(ranks := _ranks(scores, good)) < 3:
        return 1
    if labels is None:
        # These are p-values, which tie by chance. So only their order can tell.
        steps = range(1, 1 + min(_MOST_CAMERAS, max(1, len(ranks) // 5)))
        return min(_unlike_the_last(ranks, step) for step in steps)
    # A batch may be sorted by class, so each label's usual rank is taken off.
    size = 1 + max(labels.max(), good.labels.max())
    sums = np.bincount(good.labels, _ranks(good.scores, good), size)
    usual = (sums + 0.5) / (np.bincount(good.labels, minlength=size) + 1)
    return min(_unlike_the_last(ranks - usual[labels]), _unlike_the_nearest(ranks, labels))


def drift_of(scores: Scores, labels: Labels | None, good: GoodImages) -> Drift | None:
    """None for a tiny batch. P-values have no `labels`, and count as the usual mix of them."""
    if len(scores) < _FEWEST_IMAGES:
        return None
    weights, references = np.ones(len(good.scores)), float(len(good.scores))
    if labels is not None:
        weights = _weights(labels, good)
        # Kish's effective sample size. The mix is known only as far as the labels are right.
        references = weights.sum() ** 2 / np.square(weights).sum()
        references = max(1, references * np.average(good.labels == good.truth, weights=weights))
    edge = np.quantile(good.scores, _TAIL, weights=weights, method="inverted_cdf")
    # No p-value can lie below the lowest.
    edge = max(edge, *np.unique(good.scores)[:2])
    is_low = ~(np.isfinite(scores) & (scores >= edge))
    rank = 1 + references * np.average(good.scores < edge, weights=weights)
    # Unwanted images may well be alike, so only the others show whether scenes repeat.
    worth = _worth(scores[~is_low], None if labels is None else labels[~is_low], good)
    count = max(1, round(worth * len(scores)))
    chances = stats.betabinom.pmf(np.arange(count + 1), count, rank, references + 1 - rank)
    at_least = chances[::-1].cumsum()[::-1].clip(max=1)
    p_value = float(at_least[round(is_low.mean() * count)])
    alarming, few = np.sum(at_least > _FALSE_ALARMS), np.sum(at_least >= _POWER) - 1
    return Drift(
        p_value <= _FALSE_ALARMS,
        p_value,
        float(is_low.mean()),
        float(rank / (references + 1)),
        min(1.0, float((alarming - few) / max(1, count - few))),
    )
