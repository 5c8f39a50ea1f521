"""The tables as the page shows them: each number with its interval and its published value."""

from collections.abc import Iterable
from itertools import groupby, takewhile
from pathlib import Path
from typing import NamedTuple

from oodrepro.core.cells import Cell
from oodrepro.evaluation.results import Results
from oodrepro.papers.registry import ARTEFACTS, EXTRA_TABLES
from oodrepro.papers.table import Table
from oodrepro.report.boxes import Box, Heading, block_of, was_not_run
from oodrepro.report.compared import MISCOPIED, Beside, Compared, miscopy_of
from oodrepro.report.footnotes import Note, listed
from oodrepro.report.page.addresses import cell_address
from oodrepro.report.page.cells import CellIndex
from oodrepro.report.page.templating import Download, download


class Shown(NamedTuple):
    box: Box
    beside: Beside
    # Of its cell, if the page has that.
    address: str


class PageRow(NamedTuple):
    """Its labels make one head, which can then stay in view."""

    title: str
    labels: list[str]
    entries: list[Shown]
    starts_block: bool
    not_run: bool


class PageTable(NamedTuple):
    table: Table
    # Its units and its preset.
    provenance: str
    corner: str
    # Each group's title, and how many columns it spans. Empty if no column has a group.
    groups: list[tuple[str, int]]
    headings: list[Heading]
    rows: list[PageRow]
    notes: list[Note]
    measured: int
    planned: int
    downloads: list[Download]


def tables_worth_showing(results: Results) -> list[Table]:
    """An extra table needs a measurement that no other table or figure has asked for."""

    def measured(cells: Iterable[Cell]) -> set[Cell]:
        return {result.cell for result in map(results.shown, cells) if result}

    usual = [each for name, each in ARTEFACTS.items() if name not in EXTRA_TABLES]
    shared = measured(cell for each in usual for cell in each.cells)
    tables = (each for each in ARTEFACTS.values() if isinstance(each, Table))
    return [table for table in tables if not table.extra or measured(table.cells) - shared]


def _downloads(root: Path, table: Table, *, published: bool) -> list[Download]:
    beside = "LaTeX with intervals" + " and published values" * published
    endings = {"CSV": ".csv", "Markdown": ".md", "LaTeX": ".tex", beside: "_compared.tex"}
    return [
        download(label, root / name, table.name + ending)
        for (label, ending), name in zip(endings.items(), table.files, strict=True)
    ]


def page_table(root: Path, table: Table, compared: Compared, index: CellIndex) -> PageTable:
    grid = compared.grid
    labels = len(list(takewhile(lambda heading: not heading.numeric, grid.headings)))
    main = next((i for i in range(labels) if not grid.rows[0][i].names_set), labels - 1)

    def show(box: Box) -> Shown:
        cell = box.result.cell if box.result else box.source and box.source.cell
        address = cell_address(table.name, cell) if cell and cell in index.positions else ""
        marks = box.marks + (MISCOPIED,) * bool(miscopy_of(box))
        return Shown(box._replace(marks=marks), compared.beside(box), address)

    def page_row(row: list[Box], above: list[Box]) -> PageRow:
        texts = [box.text for box in row[:labels]]
        others = [
            text if box.names_set else f"{heading.title}: {text}"
            for text, box, heading in zip(texts, row, grid.headings, strict=False)
        ]
        del others[main]
        entries = list(map(show, row[labels:]))
        starts = block_of(row) != block_of(above)
        return PageRow(texts[main], others, entries, starts, was_not_run(row))

    headings, numbers = grid.headings[labels:], [box for box in grid.boxes if box.source]
    groups = [(name, len(list(each))) for name, each in groupby(h.group for h in headings)]
    published = any(box.comparison for box in numbers)
    slips = listed(filter(None, map(miscopy_of, numbers)))
    return PageTable(
        table,
        grid.caption.removeprefix(table.caption).strip(),
        grid.headings[main].title,
        groups if any(name for name, _ in groups) else [],
        headings,
        list(map(page_row, grid.rows, [grid.rows[0], *grid.rows])),
        grid.notes + [Note(MISCOPIED, f"Miscopied: {slips}.")] * bool(slips),
        sum(bool(box.by_seed) for box in numbers),
        len(numbers),
        _downloads(root, table, published=published),
    )
