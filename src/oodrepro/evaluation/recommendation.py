"""Which detector of an evaluation did best on its leaderboard, and how sure that is."""

from statistics import fmean
from typing import NamedTuple

from oodrepro.core.cells import ATTACKS, MISTAKES, is_image_set
from oodrepro.evaluation.board import OVERALL, Entrant, Scope
from oodrepro.evaluation.bootstrap import Interval, interval
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.results import Results
from oodrepro.evaluation.run import RATES


class Placing(NamedTuple):
    method: str
    # Its overall score.
    auroc: Interval
    # Whether the paired interval of the winner's lead over it includes zero.
    is_level: bool


def is_plain(negative: str) -> bool:
    """Not a variant of an attack."""
    return is_image_set(negative) or negative in (*ATTACKS, MISTAKES)


def deciding_negatives(results: Results) -> list[str]:
    """The user's own sets; without any, the attacks; without those, the model's mistakes."""
    return sorted(n for board in boards(results) for sets in board.deciding.values() for n in sets)


def passing(results: Results, method: str) -> list[str]:
    """At each of `RATES`, the mean percentage of the deciding negatives that is accepted."""
    shares, negatives = results.run.passing.get(method, {}), deciding_negatives(results)
    found = ([shares[rate][n] for n in negatives if n in shares.get(rate, ())] for rate in RATES)
    return [f"{fmean(each):.1f}" if each else "-" for each in found]


def placings(results: Results) -> list[Placing]:
    """The best first. Of equals, the better against all the negatives, and then the quicker."""
    if not (board := next(iter(boards(results)), None)):
        return []

    def standing(entrant: Entrant) -> tuple[int, float, float]:
        total = sum(board.value(entrant, Scope("", name)) or 0 for name in entrant.samples)
        return board.ranks[entrant] or 0, -total, entrant.milliseconds or 0

    order, found = sorted(filter(board.ranks.get, board.entrants), key=standing), []
    for entrant in order:
        auroc, lead = board.interval(entrant, OVERALL), board.difference(order[0], entrant, OVERALL)
        assert auroc
        assert lead
        found.append(Placing(entrant.cell.method, auroc, interval(*lead, least=-100).low <= 0))
    return found
