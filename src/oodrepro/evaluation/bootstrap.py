"""The metrics of resampled test images, and intervals from them.

Positives and negatives are resampled apart. A resample is a count for each image, which depends
only on the image's position and the size of its set. So two methods on the same images meet the
same resamples, and the difference of their replicates is a paired one.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oodrepro.evaluation.metrics import Floats, named_metrics

RESAMPLES = 1000
# Resamples worked on together: few enough to stay in the processor's cache.
_BLOCK = 200
_RUN = 16

# These are all that a ranking needs, and cost half of the whole.
QUICK = ("auroc", "tnr_at_tpr95", "fpr_at_tpr95", "fpr_at_tpr95_ood_positive")

# Images x resamples. Whole numbers are exact in float32 up to 16 million.
Matrix = NDArray[np.float32]
Tallies = NDArray[np.unsignedinteger[Any]]


class Interval(NamedTuple):
    """An estimate with its 95% interval."""

    value: float
    low: float
    high: float


@lru_cache(maxsize=64)
def resample_counts(images: int, *, positive: bool) -> NDArray[np.uint8]:
    """How often each resample draws each image, as blocks x images x resamples."""
    # NumPy freezes the legacy generator's stream, so every release gives the same intervals.
    random = np.random.RandomState([images, positive])
    counts = np.empty((RESAMPLES, images), np.uint8)
    for row in counts:
        row[:] = np.bincount(random.randint(images, size=images), minlength=images)
    return counts.reshape(-1, _BLOCK, images).transpose(0, 2, 1).copy()


def _totals_before(counts: Tallies, kind: np.dtype[Any]) -> Tallies:
    """Row i is the sum of the first i rows. In short runs, since `cumsum` is not vectorised."""
    runs = len(counts) // _RUN + 1
    totals = np.zeros((runs, _RUN, _BLOCK), kind)
    rows: Tallies = totals.reshape(-1, _BLOCK)
    rows[1 : len(counts) + 1] = counts
    for step in range(1, _RUN):
        totals[:, step] += totals[:, step - 1]
    totals[1:] += totals[:-1, -1:].cumsum(axis=0, dtype=kind)
    return rows[: len(counts) + 1]


def _mean(counts: Matrix, values: Matrix) -> Matrix:
    mean: Matrix = np.einsum("ir,ir->r", counts, values) / len(counts)
    return mean


def _precision(counts: Matrix, hits: Matrix, alarms: Tallies) -> Matrix:
    """The average precision. Each row is a threshold, and they grow looser from top to bottom."""
    flagged = alarms.astype(np.float32)
    flagged += hits
    # A threshold that flags nothing has no image drawn at it, and so no weight.
    flagged += 1e-9
    return _mean(counts, np.divide(hits, flagged, out=flagged))


def _passed(totals: Tallies, others: Tallies, beyond: NDArray[np.intp]) -> Matrix:
    """How many of the other class the threshold passes over that finds 95% of this one."""
    found = totals[1:]
    needed = -(-19 * len(found) // 20)
    first = bisect_left(found, needed, key=np.ndarray.max)
    enough = first + (found[first:] >= needed).argmax(axis=0)
    passed: Matrix = others[beyond[enough], np.arange(_BLOCK)].astype(np.float32)
    return passed


def replicates(positives: Floats, negatives: Floats, *, quick: bool = False) -> dict[str, Floats]:
    """Every detection metric of each resample, or only the `QUICK` ones."""
    n, m = len(positives), len(negatives)
    kind = np.min_scalar_type(2 * max(n, m))
    # Each class in the order in which its own threshold meets it.
    in_order, out_order = positives.argsort(kind="stable")[::-1], negatives.argsort(kind="stable")
    falling, rising = positives[in_order], negatives[out_order]
    in_from_in = n - falling[::-1].searchsorted(falling, "left")
    in_above_out = n - falling[::-1].searchsorted(rising, "right")
    out_below_in = rising.searchsorted(falling, "left")
    out_up_to_in = rising.searchsorted(falling, "right")
    out_up_to_out = rising.searchsorted(rising, "right")
    blocks: list[list[Any]] = []
    for inside, outside in zip(
        resample_counts(n, positive=True), resample_counts(m, positive=False), strict=True
    ):
        in_drawn, out_drawn = inside.take(in_order, axis=0), outside.take(out_order, axis=0)
        in_totals, out_totals = _totals_before(in_drawn, kind), _totals_before(out_drawn, kind)
        in_counts, beaten = in_drawn.astype(np.float32), out_totals.take(out_below_in, 0)
        # A tie counts for half.
        twice_beaten = (beaten + out_totals.take(out_up_to_in, 0)).astype(np.float32)
        auroc = _mean(in_counts, twice_beaten) / (2 * m)
        fpr = (m - _passed(in_totals, out_totals, out_below_in)) / m
        swapped_fpr = (n - _passed(out_totals, in_totals, in_above_out)) / n
        aupr_in = aupr_out = accuracy = np.zeros(_BLOCK, np.float32)
        if not quick:
            hits = in_totals.take(in_from_in, 0).astype(np.float32)
            aupr_in = _precision(in_counts, hits, m - beaten)
            aupr_out = _precision(
                out_drawn.astype(np.float32),
                out_totals.take(out_up_to_out, 0).astype(np.float32),
                n - in_totals.take(in_above_out, 0),
            )
            accuracy = (hits + beaten.astype(np.float32) * (n / m)).max(axis=0) / (2 * n)
        blocks.append([fpr, swapped_fpr, auroc, aupr_in, aupr_out, accuracy])
    found = named_metrics(*np.concatenate(blocks, axis=1, dtype=np.float64))
    return {name: found[name] for name in QUICK} if quick else found


def share_replicates(percent: float, count: int, seed: int) -> Floats:
    """The same for a share of `count` images, such as an accuracy."""
    hits = np.random.RandomState(seed).binomial(count, percent / 100, RESAMPLES)
    return 100 * hits / count


def interval(value: float, replicated: Floats, least: float = 0) -> Interval:
    """The percentile interval, moved so that the replicates' median lies at the estimate.

    A best threshold flatters each resample, which would push a plain interval upwards.
    """
    ordered, tail = np.sort(replicated), len(replicated) // 40
    low, median, high = ordered[[tail - 1, len(ordered) // 2, -tail]].tolist()
    return Interval(value, max(value + low - median, least), min(value + high - median, 100))
