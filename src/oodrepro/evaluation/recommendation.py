"""Which detector of an evaluation did best, and how sure that is."""

from collections import defaultdict
from statistics import fmean
from typing import NamedTuple

import numpy as np

from oodrepro.core.cells import ATTACKS, MISTAKES, is_image_set
from oodrepro.evaluation.bootstrap import Interval, interval
from oodrepro.evaluation.results import Result, Results
from oodrepro.evaluation.run import RATES


class Placing(NamedTuple):
    method: str
    # The mean over the deciding negatives.
    auroc: Interval
    # Whether the paired interval of the winner's lead over it includes zero.
    is_level: bool


def is_plain(negative: str) -> bool:
    """Not a variant of an attack."""
    return is_image_set(negative) or negative in (*ATTACKS, MISTAKES)


def deciding_negatives(results: Results) -> list[str]:
    """The user's own sets; without any, the attacks; without those, the model's mistakes."""
    measured = sorted({cell.negative for cell in results.by_cell})
    kinds = (is_image_set, ATTACKS.__contains__, MISTAKES.__eq__)
    return next(filter(None, ([name for name in measured if kind(name)] for kind in kinds)), [])


def passing(results: Results, method: str) -> list[str]:
    """At each of `RATES`, the mean percentage of the deciding negatives that is accepted."""
    shares, negatives = results.run.passing.get(method, {}), deciding_negatives(results)
    found = ([shares[rate][n] for n in negatives if n in shares.get(rate, ())] for rate in RATES)
    return [f"{fmean(each):.1f}" if each else "-" for each in found]


def placings(results: Results) -> list[Placing]:
    """The best first. Of equals, the better against all the negatives, and then the quicker."""
    negatives = deciding_negatives(results)
    by_method: dict[str, list[Result]] = {}
    overall: dict[str, float] = defaultdict(float)
    for cell, result in results.by_cell.items():
        if is_plain(cell.negative):
            overall[cell.method] += result.values["auroc"]
        if cell.negative in negatives:
            by_method.setdefault(cell.method, []).append(result)
    means = {name: fmean(r.values["auroc"] for r in each) for name, each in by_method.items()}
    resampled = {
        name: np.mean([result.replicates("auroc") for result in each], axis=0)
        for name, each in by_method.items()
    }
    costs = results.run.milliseconds
    order = sorted(means, key=lambda name: (-means[name], -overall[name], costs.get(name, 0)))

    def placing(name: str) -> Placing:
        best = order[0]
        lead = interval(means[best] - means[name], resampled[best] - resampled[name], least=-100)
        return Placing(name, interval(means[name], resampled[name]), lead.low <= 0)

    return list(map(placing, order))
