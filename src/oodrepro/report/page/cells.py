"""Every cell as JSON, for the page's list of numbers and the account of how each was measured.

Numbers leave here as text, so that the page never rounds one again.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from oodrepro.core.cells import Cell
from oodrepro.evaluation.claims import LOST, WON, Finding, MeasuredContest
from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.deviations import STAND_IN
from oodrepro.evaluation.results import Result, Results
from oodrepro.methods.records import method_of
from oodrepro.papers.names import METRICS, backbone_title, method_title, set_title
from oodrepro.papers.registry import PAPER_TITLES
from oodrepro.papers.table import Table
from oodrepro.report.boxes import as_published, decimals_of, place_of
from oodrepro.report.page.facts import facts
from oodrepro.report.page.wording import cell_name


def _figures(result: Result | None, metric: str, decimals: int) -> str:
    """The value, the ends of its interval, and its spread over several seeds."""
    figures = (*result.interval(metric), result.spread(metric)) if result else ()
    return " ".join(f"{figure:.{decimals}f}" for figure in figures if figure is not None)


def _part(result: Result, contest: MeasuredContest) -> str:
    """How a contest went for one of its sides. Its own outcome is the claim's."""
    rivals = [method_title(other.cell) for other in contest.results if other is not result]
    against = f"its contest with {rivals[0]}" if rivals else "its contest"
    if contest.outcome not in (WON, LOST):
        return f"left {against} {contest.outcome}"
    has_won = (contest.outcome == WON) == (result is contest.results[0])
    return f"{WON if has_won else LOST} {against}"


class CellIndex:
    """Cells share most of their text, which is therefore stored once."""

    def __init__(
        self,
        results: Results,
        comparisons: list[Comparison],
        findings: list[Finding],
        tables: Iterable[Table],
    ) -> None:
        self._results, self._comparisons, self._findings = results, comparisons, findings
        self._published: dict[Cell, list[Comparison]] = defaultdict(list)
        for row in comparisons:
            self._published[self._answering(row.published.cell)].append(row)
        # By claim, the outcome of each measured contest that the cell is part of.
        self._claims: dict[Cell, dict[str, list[str]]] = defaultdict(dict)
        for finding in findings:
            for cell in (cell for contest in finding.claim.contests for cell in contest if cell):
                self._claims[self._answering(cell)][finding.claim.name] = []
            for contest in finding.evidence:
                for result in contest.results:
                    self._claims[result.cell][finding.claim.name].append(_part(result, contest))
        self._tables: dict[Cell, dict[str, str]] = defaultdict(dict)
        for table in tables:
            for cell in table.cells:
                shown = results.shown(cell)
                self._tables[shown.cell if shown else cell][table.name] = table.caption
        cells = dict.fromkeys([*results.by_cell, *self._published, *self._claims])
        self.positions = {cell: position for position, cell in enumerate(cells)}
        self._texts: dict[str, int] = {}

    def _answering(self, cell: Cell) -> Cell:
        result = self._results.answer(cell)
        return result.cell if result else cell

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def _entry(self, cell: Cell) -> dict[str, Any]:
        result, published = self._results.by_cell.get(cell), self._published.get(cell, [])
        titles = (
            set_title(cell.in_dist),
            backbone_title(cell.backbone),
            set_title(cell.negative) if cell.negative else "None (accuracy)",
            method_of(cell).title,
            method_title(cell),
        )
        found = [
            *(result.deviations if result else ()),
            *(deviation for row in published for deviation in row.deviations),
        ]
        reason = published[0].reason if published else ""
        return {
            "name": cell_name(cell),
            "keys": list(map(self._text, cell)),
            "titles": list(map(self._text, titles)),
            "deviations": [
                self._text(deviation.text) for deviation in {d.text: d for d in found}.values()
            ],
            "indicative": any(deviation.material for deviation in found),
            "reason": self._text(reason if result else self._results.why_unanswered(cell)),
            "claims": self._claims.get(cell, {}),
            "tables": list(self._tables.get(cell, {})),
            "trials": [
                [trial.description.seed, [list(map(self._text, fact)) for fact in facts(trial)]]
                for trial in (result.trials if result else ())
            ],
        }

    def _compared(self, row: Comparison) -> list[Any]:
        number, decimals = row.published, decimals_of(row.published)
        published = {
            "value": as_published(number),
            "place": self._text(f"{PAPER_TITLES[number.paper]}, {place_of(number)}"),
            "paper": number.paper,
            "role": row.role,
            "verdict": row.verdict,
            "firmness": ("indicative" if row.indicative else "firm") if row.judged else "",
            "repeated": row.judged and not row.counted,
            "sets": "stand-in" if any(d.kind == STAND_IN for d in row.deviations) else "official",
        }
        position = self.positions[self._answering(number.cell)]
        figures = _figures(row.result, number.metric, decimals)
        return [position, self._text(number.metric), figures, published]

    def _unpublished(self, cell: Cell) -> list[list[Any]]:
        result, claims = self._results.by_cell.get(cell), self._claims.get(cell, {})
        claimed = {f.claim.metric for f in self._findings if f.claim.name in claims}
        metrics = set(result.values if result else claimed)
        metrics -= {row.published.metric for row in self._published.get(cell, [])}
        in_order = (name for name in METRICS if name in metrics)
        return [[self.positions[cell], self._text(n), _figures(result, n, 1)] for n in in_order]

    def as_json(self) -> dict[str, Any]:
        """A number is listed once for each time that it is published, and otherwise once."""
        judged_first = sorted(self._comparisons, key=lambda row: (not row.judged, not row.result))
        numbers = [*map(self._compared, judged_first)]
        numbers += [number for cell in self.positions for number in self._unpublished(cell)]
        return {
            "cells": list(map(self._entry, self.positions)),
            "numbers": sorted(numbers, key=lambda number: not number[2]),
            "metrics": METRICS,
            "claims": {f.claim.name: [f.claim.statement, f.verdict] for f in self._findings},
            "tables": {
                name: title for each in self._tables.values() for name, title in each.items()
            },
            "texts": list(self._texts),
        }
