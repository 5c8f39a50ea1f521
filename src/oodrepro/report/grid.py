"""A table filled with measured values, ready for any format."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

from oodrepro.core.cells import Cell
from oodrepro.evaluation.deviations import Deviation
from oodrepro.evaluation.results import NOT_RUN, Result, Results
from oodrepro.papers.names import backbone_title, set_title
from oodrepro.papers.registry import PAPERS, published
from oodrepro.papers.table import DASH, Best, Entry, InDist, Negative, Numbers, Printed, Table
from oodrepro.report.boxes import Box, Heading, Rows, Span, measured_span, place_of
from oodrepro.report.footnotes import MISCOPIED, Footnotes, Note
from oodrepro.report.ranking import MEAN, with_best, with_means


@dataclass(frozen=True)
class Grid:
    name: str
    caption: str
    headings: list[Heading]
    rows: Rows
    remarks: tuple[Note, ...]
    footnotes: Footnotes

    @property
    def spans(self) -> list[Span]:
        return [span for row in self.rows for box in row for span in box.spans]

    @cached_property
    def _seed_counts(self) -> set[int]:
        return {span.seeds for span in self.spans if span.seeds and span.source}

    def tail(self, span: Span) -> str:
        """What follows a number. The notes give the count of seeds if all entries share it."""
        if not span.spread:
            return span.after
        count = f" ({span.seeds} seeds)" if len(self._seed_counts) > 1 else ""
        return f" ± {span.spread}{count}{span.after}"

    def _legend(self) -> list[str]:
        spans, most, lines = self.spans, max(self._seed_counts, default=0), []
        if most > 1 and len(self._seed_counts) == 1:
            lines.append(f"Each entry is the mean ± the standard deviation over {most} seeds.")
        elif most > 1:
            lines.append("An entry of several seeds is their mean ± their standard deviation.")
        if any(span.best and span.rivalry for span in spans):
            lines.append("Bold is the best value among the methods, whatever the intervals.")
        if any(span.rivalry and span.rivalry[1] == MEAN for span in spans):
            lines.append("A mean is over the measured columns. A row that lacks one has no mean.")
        return [" ".join(lines)] if lines else []

    @property
    def notes(self) -> list[Note]:
        legend = (Note("", line) for line in self._legend())
        return [*legend, *self.footnotes.notes(), *self.remarks]

    def printed_rows(self) -> Rows:
        """The rows, with each set named only at the top of its block."""
        printed = [self.rows[0]]
        for above, row in zip(self.rows, self.rows[1:], strict=False):
            same_block, boxes = True, []
            for upper, box in zip(above, row, strict=True):
                same_block &= not box.names_set or box == upper
                boxes.append(Box(()) if box.names_set and same_block else box)
            printed.append(boxes)
        return printed


def _by_seed(result: Result, name: str) -> dict[int, float]:
    figures = (trial.recorded | trial.values for trial in result.trials)
    return {seed: each[name] for seed, each in zip(result.seeds, figures, strict=True)}


class _Filler:
    def __init__(self, results: Results, table: Table) -> None:
        self.results = results
        self.decimals = table.decimals
        self.printed = [row for row in published() if row.artefact == table.name]
        self.miscopied = {
            row: how for row in self.printed if (how := PAPERS[row.paper].miscopy(row))
        }
        self.footnotes = Footnotes(toy=results.run.toy_data)

    def title(self, entry: str | InDist | Negative) -> str:
        if isinstance(entry, InDist):
            name = set_title(self.results.shown_in_dist(entry.name))
            return f"{name}, {backbone_title(entry.backbone)}" if entry.backbone else name
        if isinstance(entry, Negative):
            return set_title(self.results.shown_negative(entry.name))
        return entry

    def box(self, entry: Entry) -> Box:
        if isinstance(entry, Best):
            best = max(entry.cells, key=partial(self._value, entry.metric))
            box = self.box(Numbers((best,), entry.metric))
            return Box((box.spans[0]._replace(rivalry=None),), deviations=box.deviations)
        if isinstance(entry, Printed):
            return Box(self._published(entry) or (Span(DASH),))
        if not isinstance(entry, Numbers):
            return Box((Span(self.title(entry)),), names_set=not isinstance(entry, str))
        found = [self.results.shown(cell) for cell in entry.cells]
        slips = self._slips(entry.cells, entry)
        if not any(found):
            missing = Span(NOT_RUN, self.footnotes.mark(slips), (entry.cells[0], entry))
            return Box((missing,), deviations=slips)
        spans = tuple(self._number(cell, entry) for cell in entry.cells)
        departures = (found for cell in entry.cells for found in self._deviations(cell, entry))
        return Box(spans, deviations=(*departures, *slips))

    def _deviations(self, cell: Cell, entry: Numbers) -> tuple[Deviation, ...]:
        result = self.results.shown(cell)
        return result.deviations if result else ()

    def _value(self, metric: str, cell: Cell) -> float:
        result = self.results.shown(cell)
        return result.values[metric] if result else -math.inf

    def _published(self, entry: Printed) -> tuple[Span, ...]:
        # Toy results are never compared with published numbers.
        rows = () if self.results.run.toy_data else published()
        found = {r.value: r for r in rows if (r.cell, r.metric) == (entry.cell, entry.metric)}
        return tuple(
            Span(f"{value:.{self.decimals}f}", after=f" ({place_of(row)})" * (len(found) > 1))
            for value, row in found.items()
        )

    def _slips(self, cells: tuple[Cell, ...], entry: Numbers) -> tuple[Deviation, ...]:
        return tuple(
            Deviation(MISCOPIED, how, material=False)
            for row, how in self.miscopied.items()
            if row.cell in cells and row.metric == entry.metric
        )

    def _number(self, cell: Cell, entry: Numbers) -> Span:
        result, slips, metric = self.results.shown(cell), self._slips((cell,), entry), entry.metric
        if result is None or (value := result.number(metric)) is None:
            return Span(NOT_RUN, self.footnotes.mark(slips), (cell, entry))
        gain = ""
        if entry.baseline and (baseline := self.results.shown(entry.baseline)):
            gain = f" ({value - baseline.values[metric]:+z.{self.decimals}f})"
        return measured_span(_by_seed(result, metric), self.decimals)._replace(
            marks=self.footnotes.mark(self._deviations(cell, entry) + slips),
            source=(cell, entry),
            after=gain,
            rivalry=(metric, result.cell.negative) if metric in result.values else None,
        )


def _merged(rows: Rows, headings: list[Heading]) -> Rows:
    """One row for each set of labels: several of the papers' sets share one toy set."""
    merged: dict[tuple[Box, ...], list[Box]] = {}
    for row in rows:
        labels = tuple(box for box, head in zip(row, headings, strict=True) if not head.numeric)
        earlier = zip(merged.get(labels, row), row, strict=True)
        merged[labels] = [new if old.spans == (Span(DASH),) else old for old, new in earlier]
    return list(merged.values())


def fill(table: Table, results: Results) -> Grid:
    filler = _Filler(results, table)
    headings = []
    for index, column in enumerate(table.columns):
        numeric = any(isinstance(row[index], Numbers) for row in table.rows)
        headings.append(Heading(column.group, filler.title(column.title), numeric))
    rows = _merged([list(map(filler.box, row)) for row in table.rows], headings)
    distinct = [index for index, heading in enumerate(headings) if heading not in headings[:index]]
    headings, rows = with_means(
        [headings[index] for index in distinct],
        [[row[index] for index in distinct] for row in rows],
        table.decimals,
    )
    legend = f" Each entry reads {' / '.join(table.stacked)}." if table.stacked else ""
    return Grid(
        table.name,
        f"{table.caption}{legend} Measured values, {table.units} (preset {results.run.preset}).",
        headings,
        with_best(rows),
        tuple(Note("", remark) for remark in table.notes),
        filler.footnotes,
    )
