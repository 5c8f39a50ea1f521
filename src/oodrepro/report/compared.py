"""A table with each number's interval, and the published value that it answers."""

from dataclasses import replace
from typing import NamedTuple

from oodrepro.evaluation.accuracy_check import SHORTFALL, UNTESTED
from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.results import Results
from oodrepro.papers.table import DASH, Table
from oodrepro.report.boxes import OURS, Box, Heading, Span, as_published, was_not_run
from oodrepro.report.footnotes import DAGGER, Note
from oodrepro.report.grid import Grid, fill

_UNTESTED = Note(
    DAGGER,
    f"Untested: its network is not shown to be within {SHORTFALL} points of a published "
    "accuracy, or fails its control. The number says nothing about the paper.",
)


class Beside(NamedTuple):
    # Its two ends, or nothing.
    interval: tuple[str, ...] = ()
    comparison: Comparison | None = None
    published: str = ""


class Compared:
    """The table with a row for each method, and what belongs beside each of its numbers."""

    def __init__(self, table: Table, results: Results, comparisons: list[Comparison]) -> None:
        self.grid = fill(table.unstacked(), results)
        self._results, self._form = results, f"{{:.{table.decimals}f}}".format
        rows = () if results.run.toy_data else comparisons
        self._published = {
            (number.cell, number.metric, under): row
            for row in rows
            if (number := row.published).artefact == table.name
            for under in ("", number.validation)
        }

    def beside(self, span: Span) -> Beside:
        if span.source is None:
            return Beside()
        cell, entry = span.source
        result, ends = self._results.shown(cell), list[str]()
        if result and entry.metric in result.values:
            ends += map(self._form, result.interval(entry.metric)[1:])
        row = self._published.get((cell, entry.metric, entry.printed_under))
        return Beside(tuple(ends), row, as_published(row.published) if row else "")

    def _ours(self, span: Span) -> Span:
        ends, row, _ = self.beside(span)
        return span._replace(
            after=(f" [{', '.join(ends)}]" if ends else "") + span.after,
            marks=span.marks + (DAGGER,) * bool(row and row.verdict == UNTESTED),
        )

    def measured(self) -> Grid:
        """Without the rows that were not run, unless none was."""
        grid = self.grid
        kept = [row for row in grid.rows if not was_not_run(row)] or grid.rows
        left_out = len(grid.rows) - len(kept)
        notes = [Note("", f"Rows that were not run, and are left out: {left_out}.")] * bool(
            left_out
        )
        return replace(grid, rows=kept, remarks=(*notes, *grid.remarks))

    def side_by_side(self) -> Grid:
        """With a further column for each that the paper has, and no row that was not run."""
        grid = self.measured()
        headings, columns = [], []
        for heading, boxes in zip(grid.headings, zip(*grid.rows, strict=True), strict=True):
            columns.append([replace(box, spans=tuple(map(self._ours, box.spans))) for box in boxes])
            if any(values := [self.beside(box.spans[0]).published for box in boxes]):
                group = "\n".join(filter(None, heading[:2]))
                headings += [Heading(group, title, numeric=True) for title in (OURS, "Paper")]
                columns.append([Box((Span(value or DASH),)) for value in values])
            else:
                headings.append(heading)
        rows = list(map(list, zip(*columns, strict=True)))
        notes = [Note("", "Square brackets hold the 95% interval over test images.")]
        notes += [_UNTESTED] * any(DAGGER in s.marks for row in rows for b in row for s in b.spans)
        name, remarks = f"{grid.name}_compared", (*notes, *grid.remarks)
        return replace(grid, name=name, headings=headings, rows=rows, remarks=remarks)
