"""Each published number beside its measurement, with a verdict."""

from dataclasses import dataclass

from oodrepro.evaluation.deviations import Deviation
from oodrepro.evaluation.metrics import LOWER_IS_BETTER
from oodrepro.evaluation.results import NOT_RUN, Result, Results
from oodrepro.papers.published import Published, published

VERDICTS = ("reproduced", "better", "worse", NOT_RUN)


@dataclass(frozen=True)
class Comparison:
    published: Published
    verdict: str
    result: Result | None = None
    measured: float | None = None
    deviations: tuple[Deviation, ...] = ()
    # Why it was not run.
    reason: str = ""

    @property
    def indicative(self) -> bool:
        """Whether a deviation could explain the verdict: a small run never refutes a paper."""
        return any(deviation.material for deviation in self.deviations)


def verdict(metric: str, printed: float, measured: float, tolerance: float) -> str:
    # Rounded, so that a gap of exactly the tolerance is within it.
    gap = round(measured - printed, 6)
    if abs(gap) <= tolerance:
        return "reproduced"
    return "better" if (gap < 0) == (metric in LOWER_IS_BETTER) else "worse"


def _compare(row: Published, results: Results) -> Comparison:
    result = results.answer(row.cell)
    if result is None:
        return Comparison(row, NOT_RUN, reason=results.why_unanswered(row.cell))
    measured = result.values[row.metric]
    notes = (Deviation("note", row.note, material=False),) if row.note else ()
    outcome = verdict(row.metric, row.value, measured, results.run.tolerance)
    return Comparison(row, outcome, result, measured, result.deviations + notes)


def compare(results: Results) -> list[Comparison]:
    return [_compare(row, results) for row in published()]
