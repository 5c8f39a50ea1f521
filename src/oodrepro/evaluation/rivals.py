"""Each of a user's rows against its best rival, with a test that allows for that choice."""

from collections.abc import Sequence
from math import sqrt
from statistics import variance
from typing import NamedTuple

import numpy as np

from oodrepro.evaluation.board import OVERALL, Board, Entrant
from oodrepro.evaluation.bootstrap import Interval, interval


class AgainstRival(NamedTuple):
    entrant: Entrant
    rival: Entrant
    # In the overall score, with its interval over test images.
    difference: Interval
    # Adjusted by Holm's method for this many comparisons.
    p_value: float
    comparisons: int


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    adjusted: list[float] = np.minimum(stepped, 1)[order.argsort()].tolist()
    return adjusted


def _between_seeds(board: Board, first: Entrant, second: Entrant) -> list[tuple[float, int]]:
    """Each squared standard error, with its degrees of freedom."""
    ours, theirs = board.by_seed(first, OVERALL), board.by_seed(second, OVERALL)
    sides = [list(ours.values()), list(theirs.values())]
    if ours.keys() == theirs.keys():
        sides = [[ours[seed] - theirs[seed] for seed in ours]]
    return [(variance(side) / len(side), len(side) - 1) for side in sides if len(side) > 1]


def _test(board: Board, first: Entrant, second: Entrant) -> tuple[Interval, float]:
    """Welch's two-sided test, on the variance over test images and that between seeds."""
    # It is slow to import, and most boards have no row of a user's.
    from scipy.special import stdtr

    found = board.difference(first, second, OVERALL)
    assert found is not None, "only ranked rows are compared"
    parts = [(float(found[1].var()), len(found[1]) - 1), *_between_seeds(board, first, second)]
    # Where nothing varies, any difference is certain and none is no evidence.
    parts.append((1e-12, 1))
    total = sum(part for part, _ in parts)
    freedom = total**2 / sum(part**2 / degrees for part, degrees in parts)
    return interval(*found, least=-100), float(2 * stdtr(freedom, -abs(found[0]) / sqrt(total)))


def against_rivals(board: Board) -> list[AgainstRival]:
    """The best rival is picked after the test, so the comparison with every rival counts."""
    ranked = [each for each, rank in board.ranks.items() if rank]
    others = [each for each in ranked if not each.is_own] or ranked
    rivals = {
        own: board.fair([each for each in others if each is not own], OVERALL)
        for own in ranked
        if own.is_own
    }
    tests = {(own, rival): _test(board, own, rival) for own in rivals for rival in rivals[own]}
    # Two of the user's rows that meet each other are one comparison.
    family = {frozenset(pair): p_value for pair, (_, p_value) in tests.items()}
    adjusted = dict(zip(family, holm(list(family.values())), strict=True)) if family else {}
    return [
        AgainstRival(
            own, each[0], tests[own, each[0]][0], adjusted[frozenset((own, each[0]))], len(family)
        )
        for own, each in rivals.items()
        if each
    ]
