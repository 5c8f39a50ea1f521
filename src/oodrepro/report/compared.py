"""A table with each number's interval, and the published value that it answers."""

from dataclasses import replace
from typing import NamedTuple

from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.results import Results
from oodrepro.papers.registry import PAPERS
from oodrepro.papers.table import DASH, Table
from oodrepro.report.boxes import OURS, PAPER, Box, Grid, Heading, as_published, was_not_run
from oodrepro.report.footnotes import Note, listed
from oodrepro.report.grid import fill

MISCOPIED = "\N{DOUBLE DAGGER}"


class Beside(NamedTuple):
    # Its two ends, or nothing.
    interval: tuple[str, ...] = ()
    comparison: Comparison | None = None
    published: str = ""


def miscopy_of(box: Box) -> str:
    number = box.comparison.published if box.comparison else None
    return PAPERS[number.paper].miscopy(number) if number else ""


def _published(box: Box) -> Box:
    if not box.comparison:
        return Box(DASH)
    return Box(as_published(box.comparison.published), (MISCOPIED,) * bool(miscopy_of(box)))


class Compared:
    """A filled table, and what belongs beside each of its numbers."""

    def __init__(self, table: Table, results: Results, comparisons: list[Comparison]) -> None:
        self.grid, self._form = fill(table, results, comparisons), f"{{:.{table.decimals}f}}".format

    def beside(self, box: Box) -> Beside:
        ends, row = list[str](), box.comparison
        if box.source and box.result and box.source.metric in box.result.values:
            ends += map(self._form, box.result.interval(box.source.metric)[1:])
        return Beside(tuple(ends), row, as_published(row.published) if row else "")

    def measured(self) -> Grid:
        """Without the rows that were not run, unless none was."""
        grid = self.grid
        kept = [row for row in grid.rows if not was_not_run(row)] or grid.rows
        left_out = len(grid.rows) - len(kept)
        note = Note("", f"Rows that were not run, and are left out: {left_out}.")
        return replace(grid, rows=kept, notes=grid.notes + [note] * bool(left_out))

    def _ours(self, box: Box) -> Box:
        return box._replace(spread="", interval=", ".join(self.beside(box).interval), best=False)

    def side_by_side(self) -> Grid:
        """With intervals in place of spreads, and a further column for each that the paper has."""
        grid = self.measured()
        headings, columns = [], []
        for heading, boxes in zip(grid.headings, zip(*grid.rows, strict=True), strict=True):
            columns.append(list(map(self._ours, boxes)))
            if any(box.comparison for box in boxes):
                group = "\n".join(filter(None, heading[:2]))
                headings += [Heading(group, title, numeric=True) for title in (OURS, PAPER)]
                columns.append(list(map(_published, boxes)))
            else:
                headings.append(heading)
        notes = [note for note in grid.notes if not note.text.startswith(("±", "Bold"))]
        notes.append(Note("", "[ ] is the 95% interval over test images."))
        if slips := listed(filter(None, map(miscopy_of, grid.boxes))):
            notes.append(Note(MISCOPIED, f"Miscopied: {slips}."))
        rows = list(map(list, zip(*columns, strict=True)))
        return Grid(f"{grid.name}_compared", grid.caption, headings, rows, notes)
