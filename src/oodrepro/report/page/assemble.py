"""Gather all that `report.html` shows."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

from oodrepro.evaluation.comparison import VERDICTS
from oodrepro.evaluation.leaderboard import boards
from oodrepro.papers.leaderboard import GROUPS
from oodrepro.report import leaderboard
from oodrepro.report.footnotes import TOY_NOTE
from oodrepro.report.galleries import Gallery
from oodrepro.report.leaderboard import leaderboard_forms
from oodrepro.report.own_tables import own_tables
from oodrepro.report.page import overview
from oodrepro.report.page.cells import CellIndex
from oodrepro.report.page.overview import Overview
from oodrepro.report.page.tables import page_table, tables_worth_showing
from oodrepro.report.page.templating import assets, download, filled

# They have files and targets, but on the page they would only repeat it.
_ON_THE_LEADERBOARD = (
    *("own_auroc", "own_tnr_at_tpr95", "dvn_same_images"),
    *("verifier_detectors", "verifier_near_ood", "verifier_mistakes"),
)


def page(
    found: Overview,
    of_papers: Mapping[str, Any],
    galleries: list[Gallery],
    *,
    indexed: bool,
) -> str:
    results, comparisons = found.results, found.comparisons
    papers, tables = results.run.concerns_papers, own_tables(results)
    tables += tables_worth_showing(results) if papers else []
    tables = [table for table in tables if table.name not in _ON_THE_LEADERBOARD]
    ranked, are_measured = (
        boards(results),
        [any(map(results.shown, t.cells)) or not t.cells for t in tables],
    )
    forms = leaderboard_forms(ranked, results)
    index = CellIndex(results, comparisons, found.findings, tables)
    return filled(
        "report.html",
        **of_papers,
        papers=papers,
        indexed=indexed,
        run=results.run,
        warnings=results.warnings,
        opening=found.opening,
        checks=found.checks,
        claims=found.findings,
        toy_note=TOY_NOTE,
        script=assets("numbers.js", "account.js", "downloads.js", "addresses.js", "scrolling.js"),
        subjects=overview.subjects(results),
        verdicts=VERDICTS,
        tables=[page_table(t, results, comparisons, index) for t in compress(tables, are_measured)],
        missing_tables=[
            t for t, is_there in zip(tables, are_measured, strict=True) if not is_there
        ],
        boards=ranked,
        leaderboard=leaderboard,
        group_titles=GROUPS,
        results=results,
        board_downloads=[
            download(Path(name).name, Path(name).name, text.encode())
            for name, text in forms.items()
        ],
        galleries=galleries,
        cells=index.as_json(),
    )
