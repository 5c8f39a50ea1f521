"""A verdict is firm if it survives all that we know could move it, and otherwise indicative.

That is: every departure from the paper; the interval; the spread between seeds; and each other
reading that was run. One rule serves a published number and a comparison of two methods.
"""

from collections.abc import Callable, Iterator, Sequence
from math import hypot, sqrt
from statistics import stdev
from typing import NamedTuple

from oodrepro.core.cells import is_noise
from oodrepro.evaluation.bootstrap import Interval
from oodrepro.evaluation.deviations import OPEN_RECIPE
from oodrepro.evaluation.evidence import measured_together
from oodrepro.evaluation.results import Result, Results
from oodrepro.methods.method import Purpose
from oodrepro.methods.networks import NETWORKS
from oodrepro.methods.records import method_of, readings_of

# By which a standard error between seeds widens the interval on each side.
STANDARD_ERRORS = 2
_ENOUGH_SEEDS = 3


class Range(NamedTuple):
    low: float
    high: float


def _architectures(result: Result) -> tuple[str, ...]:
    """Of the networks that were trained here, and that another seed would change."""
    trained = (network for network in result.trials[0].provenance.networks if network.recipe)
    # A verifier has no backbone.
    return tuple(n.backbone or NETWORKS.get(n.name, NETWORKS["dvn"]).objective for n in trained)


def _by_seed(sides: Sequence[Result], metric: str) -> list[float]:
    """A value, or the first side's lead, for each training that the sides have in common."""
    trained = [side for side in sides if _architectures(side)]
    seeds = set.intersection(*(set(side.seeds) for side in trained)) if trained else set()
    figures = {}
    for seed in sorted(seeds):
        trials = [s.trials[s.seeds.index(seed) if seed in s.seeds else 0] for s in sides]
        first, *others = (trial.values[metric] for trial in trials)
        figures[str([trial.weights for trial in trials])] = first - sum(others)
    return list(figures.values())


def _largest_spread(candidates: Iterator[Sequence[Result]], metric: str) -> float | None:
    figures = (_by_seed(sides, metric) for sides in candidates)
    return max((stdev(each) for each in figures if len(each) > 1), default=None)


def seed_spread(sides: Sequence[Result], metric: str, results: Results) -> float | None:
    """The standard deviation between seeds. None if no run has several of that architecture.

    With fewer than three of its own, a figure borrows the largest that any run measured: for the
    same cells, or else for the same method on that architecture, or else for any main method on it.
    It prefers those against the same negatives, and noise lends only to noise.
    """
    kinds = list(map(_architectures, sides))
    if not any(kinds):
        return 0
    if len(figures := _by_seed(sides, metric)) >= _ENOUGH_SEEDS:
        return stdev(figures)
    everywhere = measured_together([side.cell for side in sides], results.known)
    alike = (each for each in everywhere if list(map(_architectures, each)) == kinds)
    if (own := _largest_spread(alike, metric)) is not None:
        return own
    if len(sides) > 1:
        each = [seed_spread([side], metric, results) for side in sides]
        return None if None in each else hypot(*filter(None, each))
    repeated = (result for run in results.known for result in run.with_several_seeds)
    lenders = [r for r in repeated if _architectures(r) == kinds[0] and metric in r.values]
    lenders = [r for r in lenders if r.cell.method == sides[0].cell.method] or [
        r for r in lenders if method_of(r.cell).purpose in (Purpose.COMPARED, Purpose.ACCURACY)
    ]
    negative = sides[0].cell.negative
    # Seeds differ many times as much on noise as on photographs.
    lenders = [r for r in lenders if r.cell.negative == negative] or [
        r for r in lenders if is_noise(negative) or not is_noise(r.cell.negative)
    ]
    return _largest_spread(([lender] for lender in lenders), metric)


def reading_shifts(result: Result, metric: str, results: Results) -> list[float]:
    """How far each other reading of its method moved this metric against the same negatives."""
    cell, readings = result.cell, readings_of(result.cell)
    return [
        other.values[metric] - usual.values[metric]
        for run in results.known
        for usual in run.on_each_classifier.get(cell[2:], ())
        for name in readings
        if (other := run.by_cell.get(usual.cell._replace(method=name)))
    ]


def assess_firmness(
    sides: Sequence[Result],
    metric: str,
    figure: Interval,
    outcome: Callable[[Range], str],
    results: Results,
) -> tuple[Range, tuple[str, ...]]:
    """The interval widened by the spread between seeds, and the doubts. A firm verdict has none.

    `figure` is one side's value, or its lead over another. `outcome` judges a range of it.
    """
    departures = (found for side in sides for found in side.deviations if found.material)
    doubts = [found.kind for found in departures]
    if (spread := seed_spread(sides, metric, results)) is None:
        doubts.append("no spread between seeds was measured")
    margin = STANDARD_ERRORS * (spread or 0) / sqrt(len(_by_seed(sides, metric)) or 1)
    widened = Range(figure.low - margin, figure.high + margin)
    for sign, side in zip((1, -1), sides, strict=False):
        if not any(found.kind == OPEN_RECIPE for found in side.deviations):
            continue
        shifts = [sign * shift for shift in reading_shifts(side, metric, results)]
        moved = (Range(widened.low + shift, widened.high + shift) for shift in shifts)
        if not shifts:
            doubts.append("no other interpretation was run")
        elif any(outcome(each) != outcome(widened) for each in moved):
            doubts.append("another interpretation changes it")
    return widened, tuple(dict.fromkeys(doubts))
