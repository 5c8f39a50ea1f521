"""Write a results folder's tables, figures, listings and page from its measurements."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from oodrepro.core.storage import write_text
from oodrepro.evaluation.board import Board
from oodrepro.evaluation.comparison import Comparison, compare
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.results import Results, resample
from oodrepro.papers.registry import ARTEFACTS, FIGURES, Artefact, published
from oodrepro.papers.table import Table
from oodrepro.report.compared import Compared
from oodrepro.report.galleries import GALLERIES, load_galleries
from oodrepro.report.intervals import INTERVALS, save_intervals
from oodrepro.report.leaderboard_forms import write_leaderboard
from oodrepro.report.own_tables import own_tables
from oodrepro.report.stamps import INDEX, PAGE, STAMP, save_stamp, stamp_of
from oodrepro.report.table_forms import table_forms

if TYPE_CHECKING:
    from oodrepro.report.dvn_evidence import DvnEvidence
    from oodrepro.report.page.figures import PageFigure


def _write(root: Path, texts: dict[str, str]) -> list[str]:
    """Like the others here, it returns the files that it has written."""
    for name, text in texts.items():
        write_text(root / name, text)
    return list(texts)


def _remove(root: Path, files: Iterable[str]) -> None:
    for name in files:
        (root / name).unlink(missing_ok=True)


def _table(root: Path, table: Table, results: Results, rows: list[Comparison]) -> Compared:
    compared = Compared(table, results, rows)
    _write(root, table_forms(table, compared))
    return compared


def render_artefact(root: Path, artefact: Artefact, results: Results) -> list[str]:
    if isinstance(artefact, Table):
        _table(root, artefact, results, compare(results, artefact.name))
    else:
        # A table's job is spared the second that matplotlib takes to import.
        from oodrepro.report.figures.draw import compose, save

        save(lambda: compose(artefact, results), [root / name for name in artefact.files])
    return list(artefact.files)


def render_leaderboard(root: Path, ranked: list[Board], results: Results) -> list[str]:
    numbers = published()[::-1] if results.run.concerns_papers else []
    printed = {(number.cell, number.metric): number.value for number in numbers}
    return write_leaderboard(root, ranked, printed) if ranked else []


def render_listings(root: Path, results: Results) -> list[str]:
    """The CSV files at the top of the folder."""
    # A table's job is spared the import of pandas too.
    from oodrepro.report import listings

    chosen = listings.OF_THE_REPORT
    if not results.is_merged:
        resample(results.by_cell.values())
        chosen = listings.OF_ANY_RUN + listings.ABOUT_THE_PAPERS * results.run.concerns_papers
    return _write(root, {f"{f.__name__}.csv": listings.listing_csv(f(results)) for f in chosen})


def render_rankings(root: Path, results: Results) -> list[str]:
    """The leaderboard, and the tables of what a user has added."""
    files = render_leaderboard(root, boards(results), results)
    return files + [f for each in own_tables(results) for f in render_artefact(root, each, results)]


def _figures(
    root: Path, results: Results, evidence: "DvnEvidence | None"
) -> dict[str, "PageFigure"]:
    # A user's own evaluation draws no figure, and is spared matplotlib.
    from oodrepro.report.figures import agreement, why_dvn
    from oodrepro.report.figures.draw import compose
    from oodrepro.report.page.figures import draw

    caption = "Measured against published AUROC, in one panel for each paper"
    drawn = [draw(root, agreement.FILES, caption, partial(agreement.compose, results))]
    for figure in FIGURES:
        if any(map(results.shown, figure.cells)):
            drawn += [draw(root, figure.files, figure.caption, partial(compose, figure, results))]
        else:
            _remove(root, figure.files)
    if evidence:
        caption = "DVN's AUROCs, its score against roughness, and its score under a wrong label"
        why = partial(why_dvn.compose, evidence.run, evidence)
        drawn += [draw(root, why_dvn.FILES, caption, why)]
    else:
        _remove(root, why_dvn.FILES)
    return {figure.name: figure for figure in drawn}


def render_page(
    root: Path, results: Results, *, pictures: bool = True, indexed: bool = False
) -> list[str]:
    """With every table and figure. A page that is `indexed` leads to the report above it."""
    from oodrepro.report.dvn_evidence import dvn_evidence
    from oodrepro.report.page.assemble import page

    papers, ranked = results.run.concerns_papers, boards(results)
    rows, evidence = (compare(results), dvn_evidence(results)) if papers else ([], None)
    tables = [] if results.is_merged else own_tables(results)
    for table in (each for each in ARTEFACTS.values() if papers and isinstance(each, Table)):
        if any(map(results.shown, table.cells)):
            tables.append(table)
        else:
            _remove(root, table.files)
    filled = {table: _table(root, table, results, rows) for table in tables}
    figures = _figures(root, results, evidence) if papers else {}
    ranking = render_leaderboard(root, ranked, results)
    galleries = load_galleries(root / GALLERIES) if pictures and (root / GALLERIES).exists() else []
    text = page(
        root,
        results,
        rows,
        filled,
        ranking,
        boards=ranked,
        figures=figures,
        evidence=evidence,
        galleries=galleries,
        indexed=indexed,
    )
    files = [name for table in tables for name in table.files]
    files += [name for figure in figures.values() for name in figure.files]
    return ranking + files + _write(root, {INDEX if results.is_merged else PAGE: text})


def render_all(root: Path, results: Results, *, pictures: bool = True) -> list[str]:
    return render_listings(root, results) + render_page(root, results, pictures=pictures)


def stamp_listings(root: Path, results: Results, state: str) -> None:
    """`state` is from before `results` were read."""
    files = render_listings(root, results)
    # An evaluation is rendered whole each time.
    if results.run.concerns_papers:
        save_intervals(root, results)
        save_stamp(root / STAMP, stamp_of(state, root, [*files, INTERVALS]))


def render_preset(
    root: Path, results: Results, state: str, *, pictures: bool, indexed: bool
) -> None:
    stamp_listings(root, results, state)
    render_page(root, results, pictures=pictures, indexed=indexed)
