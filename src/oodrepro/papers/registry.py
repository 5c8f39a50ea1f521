"""Every paper, and all that they hold. The workflow derives its jobs from their cells."""

from dataclasses import replace
from importlib import import_module

from oodrepro.config.settings import Settings
from oodrepro.core.cells import Cell
from oodrepro.methods.cells import added_detectors
from oodrepro.papers.figures import Figure
from oodrepro.papers.leaderboard import LEADERBOARD, leaderboard_cells, with_tuning_set
from oodrepro.papers.paper import Paper
from oodrepro.papers.published import Published
from oodrepro.papers.table import Table

# Each is a folder beside this file, which defines `PAPER`.
_FOLDERS = ("dvn", "dirichlet", "ours")

Artefact = Table | Figure

PAPERS: dict[str, Paper] = {n: import_module(f"oodrepro.papers.{n}").PAPER for n in _FOLDERS}
# Of the papers that have something to be judged.
PAPER_TITLES = {name: each.title for name, each in PAPERS.items() if each.numbers or each.claims}
CLAIMS = [replace(claim, paper=name) for name, paper in PAPERS.items() for claim in paper.claims]
FIGURES = [figure for paper in PAPERS.values() for figure in paper.figures]


def _tables() -> list[Table]:
    """The printed tables first, then those that add to a paper, then the project's own."""
    tables = [(paper, table) for paper in PAPERS.values() for table in paper.tables]
    return [table for _, table in sorted(tables, key=lambda t: (not t[0].numbers, t[1].extra))]


_ALL: list[Artefact] = [*_tables(), *FIGURES]
ARTEFACTS = {artefact.name: artefact for artefact in _ALL}
TABLES_AND_FIGURES = (LEADERBOARD, *ARTEFACTS)
EXTRA_TABLES = [artefact.name for artefact in _ALL if artefact.extra]


def published() -> list[Published]:
    return [number for paper in PAPERS.values() for number in paper.numbers]


def every_cell(settings: Settings) -> list[Cell]:
    """What a whole run measures, before the settings and the data narrow it."""
    names = [name for name in ARTEFACTS if name not in EXTRA_TABLES] + list(settings.extra_tables)
    cells = [cell for name in names if name in ARTEFACTS for cell in ARTEFACTS[name].cells]
    cells += [cell for paper in PAPERS.values() for cell in paper.further_cells(settings)]
    if settings.tune_on in settings.own.negatives:
        cells = [cell for cell in cells if cell.negative != settings.tune_on]
    ranked = leaderboard_cells(settings) if LEADERBOARD in names else []
    return cells + with_tuning_set(added_detectors(cells, settings), settings) + ranked
