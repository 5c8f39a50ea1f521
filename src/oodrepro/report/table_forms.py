"""Every file of one table."""

from oodrepro.core.cells import Cell
from oodrepro.core.spreadsheets import csv_text
from oodrepro.papers.table import Number, Table
from oodrepro.report.boxes import Box, Grid
from oodrepro.report.compared import Compared
from oodrepro.report.footnotes import sentence
from oodrepro.report.grid import doubts_of
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown

CSV_COLUMNS = (*Cell._fields, "metric", "value", "ci_low", "ci_high", "published")
_FURTHER = (
    "verdict",
    "seed_sd",
    "notes",
    "printed_under",
    "preset",
    "indicative",
    "firm",
    "doubts",
)


def _fields(box: Box, entry: Number) -> dict[str, object]:
    result, row, metric = box.result, box.comparison, entry.metric
    fields: dict[str, object] = (result.cell if result else entry.cell)._asdict()
    fields |= {"metric": metric, "printed_under": entry.printed_under}
    notes = [row.note] if row else []
    if row:
        fields |= {"published": row.published.value, "verdict": row.verdict, "firm": row.firm}
        fields["printed_under"] = row.published.validation
    if result:
        fields |= {"value": result.number(metric), "preset": box.preset}
        fields |= {"indicative": bool(doubts_of(box)), "doubts": "; ".join(doubts_of(box))}
        notes += [found.text for found in result.deviations]
    if result and metric in result.values:
        _, low, high = result.interval(metric)
        fields |= {"ci_low": low, "ci_high": high, "seed_sd": result.spread(metric)}
    return fields | {"notes": " ".join(map(sentence, filter(None, notes)))}


def as_csv(grid: Grid) -> str:
    """One row for each number. A table of figures that are no cell's keeps its layout."""
    header = (*CSV_COLUMNS, *_FURTHER)
    numbers = (_fields(box, box.source) for box in grid.boxes if box.source)
    if rows := dict.fromkeys(tuple(map(fields.get, header)) for fields in numbers):
        return csv_text([header, *rows])
    return csv_text([map(str, grid.headings), *([box.text for box in row] for row in grid.rows)])


def table_forms(table: Table, compared: Compared) -> dict[str, str]:
    """Each file's text, by its path under the results folder."""
    plain = as_csv(compared.grid), as_markdown(compared.grid), as_latex(compared.measured())
    return dict(zip(table.files, (*plain, as_latex(compared.side_by_side())), strict=True))
