"""Each published number beside its measurement, with a verdict, and the count of those."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from oodrepro.evaluation.accuracy_check import UNTESTED, why_untested
from oodrepro.evaluation.deviations import Deviation
from oodrepro.evaluation.evidence import measured_together
from oodrepro.evaluation.firmness import Range, assess_firmness
from oodrepro.evaluation.metrics import LOWER_IS_BETTER
from oodrepro.evaluation.repeats import origin
from oodrepro.evaluation.results import NOT_RUN, Result, Results
from oodrepro.papers.paper import BASELINE, OWN_METHOD, VARIANT
from oodrepro.papers.published import Published
from oodrepro.papers.registry import PAPER_TITLES, PAPERS, published

REPRODUCED = "reproduced"
JUDGED = (REPRODUCED, "better", "worse")
VERDICTS = (*JUDGED, UNTESTED, NOT_RUN)


class OtherRun(NamedTuple):
    """What another preset found for the same number."""

    preset: str
    measured: float
    verdict: str
    is_better_evidence: bool

    def __str__(self) -> str:
        return f"{self.preset} {self.measured:.2f} ({self.verdict})"


@dataclass(frozen=True)
class Comparison:
    published: Published
    verdict: str
    result: Result | None = None
    # Why it was not run, or is untested.
    reason: str = ""
    # What could explain the verdict.
    doubts: tuple[str, ...] = ()
    # The best evidence first.
    other_runs: tuple[OtherRun, ...] = ()
    # Whether it is the first verdict on this metric of these scores.
    counted: bool = False

    @property
    def measured(self) -> float | None:
        return self.result.values[self.published.metric] if self.result else None

    @property
    def preset(self) -> str:
        return self.result.preset if self.result else ""

    @property
    def deviations(self) -> tuple[Deviation, ...]:
        return self.result.deviations if self.result else ()

    @property
    def role(self) -> str:
        return PAPERS[self.published.paper].role(self.published)

    @property
    def note(self) -> str:
        return PAPERS[self.published.paper].note(self.published)

    @property
    def judged(self) -> bool:
        return self.verdict in JUDGED

    @property
    def indicative(self) -> bool:
        return bool(self.doubts)

    @property
    def firm(self) -> bool:
        return self.judged and not self.doubts


def verdict(metric: str, printed: float, measured: float, tolerance: float) -> str:
    # Rounded, so that a gap of exactly the tolerance is within it.
    gap = round(measured - printed, 6)
    if abs(gap) <= tolerance:
        return REPRODUCED
    return "better" if (gap < 0) == (metric in LOWER_IS_BETTER) else "worse"


def _compare(row: Published, results: Results) -> Comparison:
    at = partial(verdict, row.metric, row.value, tolerance=results.run.tolerance)

    def verdict_of(result: Result) -> str:
        return UNTESTED if why_untested(result) else at(result.values[row.metric])

    def outcome(ends: Range) -> str:
        """Empty if they have different verdicts."""
        return at(ends.low) if at(ends.low) == at(ends.high) else ""

    result, others, is_ahead = results.answer(row.cell), [], True
    for (other,) in measured_together([row.cell], results.known):
        if other is result:
            is_ahead = False
        else:
            others.append(
                OtherRun(other.preset, other.values[row.metric], verdict_of(other), is_ahead)
            )
    if result is None:
        return Comparison(row, NOT_RUN, None, results.why_unanswered(row.cell), (), tuple(others))
    found, figure = verdict_of(result), result.interval(row.metric)
    widened, of_the_run = assess_firmness([result], row.metric, figure, outcome, results)
    doubts = [*of_the_run, PAPERS[row.paper].caveat(row)]
    if not outcome(Range(figure.low, figure.high)):
        doubts.append("its interval allows another verdict")
    elif not outcome(widened):
        doubts.append("another seed could change it")
    if any(other.is_better_evidence and other.verdict != found for other in others):
        doubts.append("better evidence disagrees")
    reason = why_untested(result)
    return Comparison(row, found, result, reason, tuple(filter(None, doubts)), tuple(others))


def compare(results: Results, artefact: str | None = None) -> list[Comparison]:
    """Of every published number, or of one table's."""
    rows = []
    seen: set[Hashable] = set()
    for number in (each for each in published() if artefact in (None, each.artefact)):
        row = _compare(number, results)
        if row.result and row.judged and (key := (origin(row.result), number.metric)) not in seen:
            seen.add(key)
            row = replace(row, counted=True)
        rows.append(row)
    return rows


_TITLES = {OWN_METHOD: "{} itself", VARIANT: "{}'s variants", BASELINE: "{}'s baselines"}


class VerdictTally(NamedTuple):
    """Of some published numbers, each counted as often as it is printed."""

    title: str
    rows: Sequence[Comparison]
    paper: str = ""
    role: str = ""

    @property
    def verdicts(self) -> Counter[str]:
        return Counter(row.verdict for row in self.rows)

    @property
    def firm_verdicts(self) -> Counter[str]:
        return Counter(row.verdict for row in self.rows if row.firm)

    @property
    def judged(self) -> int:
        return sum(row.judged for row in self.rows)


def tallies(comparisons: Sequence[Comparison]) -> list[VerdictTally]:
    """For each paper: of its own method, of that method's variants, and of its baselines."""
    found = (
        VerdictTally(
            title.format(name),
            [row for row in comparisons if (row.published.paper, row.role) == (paper, role)],
            paper,
            role,
        )
        for paper, name in PAPER_TITLES.items()
        for role, title in _TITLES.items()
    )
    return [tally for tally in found if tally.rows]
