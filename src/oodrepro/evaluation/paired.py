"""The difference between two results, with an interval that is paired wherever it can be."""

from collections.abc import Iterator
from itertools import combinations, groupby
from math import hypot
from typing import Any

import numpy as np

from oodrepro.core.cells import CAPTIONER, MISTAKES, cap_of, is_adaptive
from oodrepro.evaluation.bootstrap import Interval, interval
from oodrepro.evaluation.results import Result, Results, Trial


def _images(trial: Trial) -> tuple[Any, ...]:
    """Whatever decides which images were scored, and in which order."""
    description = trial.description
    made, negative = description.provenance, description.cell.negative
    return (
        # The seed picks the fold of captions. Attacks and mistakes are told apart below.
        description.seed if description.cell.backbone == CAPTIONER else None,
        made.data,
        made.splits["validation"],
        made.splits["test"],
        made.settings.get(cap_of(negative)),
        made.attack.fingerprint if made.attack else None,
        made.classifier.fingerprint if negative == MISTAKES else None,
        description.cell if is_adaptive(negative) or trial.scores is None else negative,
    )


def same_images(first: Trial, second: Trial) -> bool:
    return _images(first) == _images(second)


def share_images(first: Result, second: Result) -> bool:
    ours, theirs = (list(map(_images, side.trials)) for side in (first, second))
    # A side that no seed changes has one trial.
    if len(ours) == 1 or len(theirs) == 1:
        ours, theirs = ours * len(theirs), theirs * len(ours)
    return first.cell.negative == second.cell.negative and ours == theirs


def difference(first: Result, second: Result, metric: str) -> Interval:
    """`first` minus `second`."""
    ours, theirs = first.replicates(metric), second.replicates(metric)
    if not share_images(first, second):
        # Resamples are independent of one another, so a shift undoes the pairing.
        theirs = np.roll(theirs, 1)
    return interval(first.values[metric] - second.values[metric], ours - theirs, least=-100)


def pairs_on_the_same_images(results: Results) -> Iterator[tuple[Result, Result]]:
    for _, group in groupby(results.by_cell.values(), lambda result: result.cell[:3]):
        yield from (pair for pair in combinations(group, 2) if share_images(*pair))


SEVERAL_SEEDS = 3


def _trained_apart(first: Result, second: Result) -> list[str]:
    """The roles in which one side has a network that the other does not share.

    A verifier that meets a detector without one, on one classifier, has no second training
    to be luckier than.
    """
    ours, theirs = ([trial.weights for trial in side.trials] for side in (first, second))
    apart = []
    for role in (role for role in ours[0] if role in theirs[0]):
        some, others = ({weights[role] for weights in side} for side in (ours, theirs))
        if not (some <= others or others <= some):
            apart.append(role)
    return apart


def _trainings(result: Result, roles: list[str], seeds: set[int]) -> int:
    """Counted by weights, since a released classifier is the same under every seed."""
    trials = [trial.weights for trial in result.trials if trial.description.seed in seeds]
    return min(len({weights[role] for weights in trials}) for role in roles)


def margin_needed(first: Result, second: Result, metric: str) -> float | None:
    """How far a lead must lie from its threshold. None if nothing that was measured can say."""
    sides, roles = (first, second), _trained_apart(first, second)
    shared = set(first.seeds) & set(second.seeds)
    if not roles or all(_trainings(side, roles, shared) >= SEVERAL_SEEDS for side in sides):
        return 0
    retrained = (side for side in sides if _trainings(side, roles, set(side.seeds)) > 1)
    spreads = [side.spread(metric) or 0 for side in retrained]
    # The spread of a difference. A side that was trained once borrows the other's.
    return hypot(spreads[0], spreads[-1]) if spreads else None
