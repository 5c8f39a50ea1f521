"""Gather all that a page shows: the one report, a preset's page or an evaluation's."""

from pathlib import Path
from typing import Any

from oodrepro.evaluation import audit
from oodrepro.evaluation.accuracy_check import SHORTFALL
from oodrepro.evaluation.claims import CLAIM_VERDICTS, SMALLEST_EFFECT, findings
from oodrepro.evaluation.comparison import VERDICTS, Comparison, VerdictTally, tallies
from oodrepro.evaluation.firmness import STANDARD_ERRORS
from oodrepro.evaluation.results import Results
from oodrepro.methods.records import METHODS
from oodrepro.papers.leaderboard import GROUPS
from oodrepro.papers.names import TOY_NOTE
from oodrepro.papers.registry import FIGURES, PAPER_TITLES, PAPERS, published
from oodrepro.papers.table import Table
from oodrepro.report import leaderboard
from oodrepro.report.advice import advice
from oodrepro.report.compared import Compared
from oodrepro.report.dvn_evidence import diagnostic
from oodrepro.report.page import overview
from oodrepro.report.page.cells import CellIndex
from oodrepro.report.page.checks import checks
from oodrepro.report.page.tables import page_table, tables_worth_showing
from oodrepro.report.page.templating import assets, download, filled

# They have files and targets, but on the page they would only repeat it.
_ON_THE_LEADERBOARD = (
    *("own_auroc", "own_tnr_at_tpr95", "dvn_same_images"),
    *("verifier_detectors", "verifier_near_ood", "verifier_mistakes"),
)


def _about_the_papers(results: Results, rows: list[Comparison]) -> dict[str, Any]:
    printed = published()
    return {
        "paper_records": PAPERS,
        "paper_titles": PAPER_TITLES,
        "methods": METHODS,
        "paper_figures": FIGURES,
        "whole": VerdictTally("Both papers", rows),
        "by_paper": [
            VerdictTally("In all", [row for row in rows if row.published.paper == name], name)
            for name in PAPER_TITLES
        ],
        "tallies": tallies(rows),
        "verdicts": VERDICTS,
        "claim_verdicts": CLAIM_VERDICTS,
        "outranked": list(filter(overview.has_better_evidence, rows)),
        "shortfall": SHORTFALL,
        "standard_errors": STANDARD_ERRORS,
        "smallest_effect": SMALLEST_EFFECT,
        "checks": checks(results, rows),
        "diagnostic": diagnostic(results),
        "audited": len(audit.checkable_rows(printed)),
        "flags": audit.audit(printed, audit.rounding_of(printed)),
    }


def page(
    root: Path,
    results: Results,
    rows: list[Comparison],
    tables: dict[Table, Compared],
    ranking: list[str],
    **context: Any,
) -> str:
    """`tables` and the leaderboard's files, `ranking`, are already written under `root`."""
    papers = results.run.concerns_papers
    claims = findings(results) if papers else []
    wanted = [table for table in tables if table.name.startswith("own_")]
    wanted += tables_worth_showing(results) if papers else []
    wanted = [table for table in wanted if table.name not in _ON_THE_LEADERBOARD]
    index = CellIndex(results, rows, claims, wanted)
    return filled(
        "report.html",
        **context,
        **_about_the_papers(results, rows) if papers else {"advice": advice(results)},
        papers=papers,
        results=results,
        run=results.run,
        claims=claims,
        toy_note=TOY_NOTE,
        script=assets("numbers.js", "account.js", "downloads.js", "addresses.js", "scrolling.js"),
        overview=overview,
        tables=[page_table(root, t, tables[t], index) for t in wanted if t in tables],
        missing_tables=[table for table in wanted if table not in tables],
        leaderboard=leaderboard,
        group_titles=GROUPS,
        board_downloads=[download(Path(name).name, root / name) for name in ranking],
        cells=index.as_json(),
    )
