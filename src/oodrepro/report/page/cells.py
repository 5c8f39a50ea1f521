"""Every cell as JSON, for the page's list of numbers and the account of how each was measured.

Numbers leave here as text, so that the page never rounds one again.
"""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any

from oodrepro.core.cells import Cell
from oodrepro.evaluation.claims import Finding
from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.deviations import STAND_IN
from oodrepro.evaluation.evidence import measured_together
from oodrepro.evaluation.results import Result, Results
from oodrepro.methods.method import Purpose
from oodrepro.methods.records import method_of
from oodrepro.papers.names import METRICS, backbone_title, method_title, set_title
from oodrepro.papers.registry import PAPER_TITLES
from oodrepro.papers.table import Table
from oodrepro.report.boxes import as_published, decimals_of, place_of
from oodrepro.report.page.addresses import cell_name
from oodrepro.report.page.facts import facts


def _figures(result: Result | None, metric: str, decimals: int) -> str:
    """The value, the ends of its interval, and its spread over several seeds."""
    figures = (*result.interval(metric), result.spread(metric)) if result else ()
    return " ".join(f"{figure:.{decimals}f}" for figure in figures if figure is not None)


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
        # By claim, the outcome of each measured comparison that the cell is part of.
        self._claims: dict[Cell, dict[str, list[str]]] = defaultdict(dict)
        for finding in findings:
            for cell in (cell for pair in finding.claim.pairs for cell in pair if cell):
                self._claims[self._answering(cell)][finding.claim.name] = []
            for lead in finding.evidence:
                sides = " against ".join(method_title(result.cell) for result in lead.results)
                for result in lead.results:
                    outcomes = self._claims[result.cell].setdefault(finding.claim.name, [])
                    outcomes.append(f"{sides}: {lead.outcome}, in the preset {lead.preset}")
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
        found, trials = (result.deviations, result.trials) if result else ((), ())
        accuracies = [trial.accuracy for trial in trials if trial.accuracy is not None]
        reason = published[0].reason if published else ""
        return {
            "name": cell_name(cell),
            "keys": list(map(self._text, cell)),
            "titles": list(map(self._text, titles)),
            "preset": self._text(result.preset if result else ""),
            "accuracy": f"{fmean(accuracies):.1f}" if accuracies else "",
            "diagnostic": method_of(cell).purpose is Purpose.DIAGNOSTIC,
            "deviations": list(dict.fromkeys(self._text(deviation.text) for deviation in found)),
            "departs": any(deviation.material for deviation in found),
            "reason": self._text(reason if result else self._results.why_unanswered(cell)),
            "claims": self._claims.get(cell, {}),
            "tables": list(self._tables.get(cell, {})),
            "trials": [
                [trial.description.seed, [list(map(self._text, fact)) for fact in facts(trial)]]
                for trial in trials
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
            "doubts": self._text("; ".join(row.doubts) if row.judged else ""),
            "validation": number.validation,
            "sets": "stand-in" if any(d.kind == STAND_IN for d in row.deviations) else "official",
        }
        position = self.positions[self._answering(number.cell)]
        figures = _figures(row.result, number.metric, decimals)
        others = [
            [
                other.preset,
                f"{other.measured:.{decimals}f}",
                other.is_better_evidence,
                other.verdict,
            ]
            for other in row.other_runs
        ]
        return [position, self._text(number.metric), figures, others, published]

    def _unpublished(self, cell: Cell) -> list[list[Any]]:
        result, claims = self._results.by_cell.get(cell), self._claims.get(cell, {})
        claimed = {f.claim.metric for f in self._findings if f.claim.name in claims}
        metrics = set(result.values if result else claimed)
        metrics -= {row.published.metric for row in self._published.get(cell, [])}
        # The best evidence comes first.
        runs = [run for (run,) in measured_together([cell], self._results.known)]
        place = runs.index(result) if result in runs else len(runs)

        def number(metric: str) -> list[Any]:
            others = [
                [run.preset, f"{run.values[metric]:.1f}", rank < place]
                for rank, run in enumerate(runs)
                if rank != place and run.cell == cell and metric in run.values
            ]
            return [self.positions[cell], self._text(metric), _figures(result, metric, 1), others]

        return [number(name) for name in METRICS if name in metrics]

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
