"""Every file of one table."""

from collections.abc import Iterator

from oodrepro.core.cells import Cell
from oodrepro.core.spreadsheets import csv_text
from oodrepro.evaluation.results import Results
from oodrepro.papers.table import Table
from oodrepro.report.compared import Compared
from oodrepro.report.grid import fill
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown

CSV_COLUMNS = (*Cell._fields, "metric", "value", "ci_low", "ci_high", "published")


def _numbers(compared: Compared, results: Results) -> Iterator[tuple[object, ...]]:
    grid = compared.grid
    for box in (box for row in grid.rows for box in row):
        for span in box.spans:
            if not span.source:
                continue
            (cell, entry), row = span.source, compared.beside(span).comparison
            result, metric = results.shown(cell), entry.metric
            figures: tuple[float | None, ...] = (
                result.number(metric) if result else None,
                None,
                None,
            )
            spread = None
            if result and metric in result.values:
                figures, spread = result.interval(metric), result.spread(metric)
            notes = " ".join(note.text for note in grid.footnotes.notes(box.deviations))
            printed = (row.published.value, row.verdict) if row else (None, None)
            yield *(result.cell if result else cell), metric, *figures, *printed, spread, notes


def as_csv(compared: Compared, results: Results) -> str:
    """One row for each number. A table of figures that are no cell's keeps its layout."""
    if numbers := dict.fromkeys(_numbers(compared, results)):
        return csv_text([(*CSV_COLUMNS, "verdict", "seed_sd", "notes"), *numbers])
    rows = ([box.spans[0].text for box in row] for row in compared.grid.rows)
    return csv_text([map(str, compared.grid.headings), *rows])


def table_forms(table: Table, results: Results, compared: Compared) -> dict[str, str]:
    """Each file's text, by its path under the results folder."""
    plain = (
        as_csv(compared, results),
        as_markdown(fill(table, results)),
        as_latex(compared.measured()),
    )
    return dict(zip(table.files, (*plain, as_latex(compared.side_by_side())), strict=True))
