"""Every file of one table."""

from oodrepro.core.spreadsheets import csv_text
from oodrepro.evaluation.results import Results
from oodrepro.papers.table import Table
from oodrepro.report.boxes import Box, Span
from oodrepro.report.compared import Compared
from oodrepro.report.grid import Grid, fill
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown


def _plain(span: Span) -> str:
    return span.text + span.after + (f" [{','.join(span.marks)}]" if span.marks else "")


def _spreads(grid: Grid, row: list[Box]) -> list[str]:
    """Among the notes, so that a column of numbers stays one."""
    spreads = [
        f"{heading}, {span.text} ± {span.spread} ({span.seeds} seeds)"
        for heading, box in zip(grid.headings, row, strict=True)
        for span in box.spans
        if span.spread
    ]
    return [f"Mean ± standard deviation: {'; '.join(spreads)}."] if spreads else []


def as_csv(grid: Grid) -> str:
    """The last column has each row's notes, so that the file stays a rectangle."""
    rows = [[*map(str, grid.headings), "Notes"]]
    for row in grid.rows:
        notes = grid.footnotes.notes(deviation for box in row for deviation in box.deviations)
        entries = (" / ".join(map(_plain, box.spans)) for box in row)
        rows.append([*entries, " ".join([*map(str, notes), *_spreads(grid, row)])])
    return csv_text(rows)


# As many as a page holds beside a table's notes.
_ROWS_OF_A_FLOAT = 30


def table_forms(table: Table, results: Results, compared: Compared) -> dict[str, str]:
    """Each file's text, by its path under the results folder."""
    grid = fill(table, results)
    texts = as_csv(grid), as_markdown(grid), as_latex(grid)
    beside = as_latex(compared.side_by_side(), _ROWS_OF_A_FLOAT)
    return dict(zip(table.files, (*texts, beside), strict=True))
