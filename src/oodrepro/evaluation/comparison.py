"""Each published number beside its measurement, with a verdict, and the count of those."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from oodrepro.evaluation.competence import UNTESTED, why_incompetent
from oodrepro.evaluation.deviations import STAND_IN, Deviation
from oodrepro.evaluation.firmness import weighed
from oodrepro.evaluation.metrics import LOWER_IS_BETTER
from oodrepro.evaluation.results import NOT_RUN, Result, Results
from oodrepro.evaluation.votes import voter
from oodrepro.papers.paper import BASELINE, OWN_METHOD, VARIANT
from oodrepro.papers.published import Published
from oodrepro.papers.registry import PAPER_TITLES, PAPERS, published

REPRODUCED = "reproduced"
VERDICTS = (REPRODUCED, "better", "worse", UNTESTED, NOT_RUN)


@dataclass(frozen=True)
class Comparison:
    published: Published
    verdict: str
    result: Result | None = None
    measured: float | None = None
    deviations: tuple[Deviation, ...] = ()
    # Why it was not run, or is untested.
    reason: str = ""
    # Whether it is the first verdict on this metric of these scores, and so the one that votes.
    counted: bool = False

    @property
    def role(self) -> str:
        return PAPERS[self.published.paper].role(self.published)

    @property
    def note(self) -> str:
        return PAPERS[self.published.paper].note(self.published)

    @property
    def judged(self) -> bool:
        return self.verdict not in (UNTESTED, NOT_RUN)

    @property
    def indicative(self) -> bool:
        """Whether a deviation could explain the verdict: a small run never refutes a paper."""
        return any(deviation.material for deviation in self.deviations)


def verdict(metric: str, printed: float, measured: float, tolerance: float) -> str:
    # Rounded, so that a gap of exactly the tolerance is within it.
    gap = round(measured - printed, 6)
    if abs(gap) <= tolerance:
        return REPRODUCED
    return "better" if (gap < 0) == (metric in LOWER_IS_BETTER) else "worse"


def deviations_from(row: Published, result: Result, results: Results) -> tuple[Deviation, ...]:
    """Each is material if it could change the verdict on this number."""
    outcome = partial(verdict, row.metric, row.value, tolerance=results.run.tolerance)
    return weighed([result], row.metric, result.interval(row.metric), outcome, results)


def _compare(row: Published, results: Results) -> Comparison:
    result = results.answer(row.cell)
    if result is None:
        return Comparison(row, NOT_RUN, reason=results.why_unanswered(row.cell))
    measured = result.values[row.metric]
    note = PAPERS[row.paper].note(row)
    notes = (Deviation("note", note, material=False),) if note else ()
    reason = why_incompetent(result, results)
    outcome = (
        UNTESTED if reason else verdict(row.metric, row.value, measured, results.run.tolerance)
    )
    deviations = deviations_from(row, result, results) + notes
    return Comparison(row, outcome, result, measured, deviations, reason)


def compare(results: Results, artefact: str | None = None) -> list[Comparison]:
    """Of every published number, or of one table's."""
    rows = []
    voted: set[Hashable] = set()
    for number in (each for each in published() if artefact in (None, each.artefact)):
        row = _compare(number, results)
        if row.result and row.judged and (vote := (voter(row.result), number.metric)) not in voted:
            voted.add(vote)
            row = replace(row, counted=True)
        rows.append(row)
    return rows


# A number whose scores have already voted.
REPEATED = "repeated"
COLUMNS = (*VERDICTS[:3], REPEATED, *VERDICTS[3:])

_TITLES = {OWN_METHOD: "{} itself", VARIANT: "{}'s variants", BASELINE: "{}'s baselines"}


class RoleTally(NamedTuple):
    paper: str
    role: str
    # Every printed number, under one of `COLUMNS`.
    numbers: Counter[str]
    # The verdicts of the AUROCs that vote and use no stand-in set.
    real_aurocs: Counter[str]

    @property
    def title(self) -> str:
        return _TITLES[self.role].format(PAPER_TITLES[self.paper])

    @property
    def real_share(self) -> str:
        return f"{self.real_aurocs[REPRODUCED]} of {self.real_aurocs.total()}"


def _tally(paper: str, role: str, rows: list[Comparison]) -> RoleTally:
    numbers = Counter(REPEATED if row.judged and not row.counted else row.verdict for row in rows)
    aurocs = (row for row in rows if row.counted and row.published.metric == "auroc")
    real = (row for row in aurocs if all(found.kind != STAND_IN for found in row.deviations))
    return RoleTally(paper, role, numbers, Counter(row.verdict for row in real))


def tallies(comparisons: Sequence[Comparison]) -> list[RoleTally]:
    groups: dict[tuple[str, str], list[Comparison]] = {
        (p, r): [] for p in PAPER_TITLES for r in _TITLES
    }
    for row in comparisons:
        groups[row.published.paper, row.role].append(row)
    return [_tally(*key, rows) for key, rows in groups.items() if rows]
