"""Gather all that `report.html` shows."""

from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

from oodrepro.evaluation import audit
from oodrepro.evaluation.comparison import COLUMNS, VERDICTS, Comparison, tallies
from oodrepro.evaluation.competence import SHORTFALL, UNTESTED
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.paired import SEVERAL_SEEDS
from oodrepro.evaluation.results import NOT_RUN, Results
from oodrepro.methods.records import METHODS
from oodrepro.papers.leaderboard import GROUPS
from oodrepro.papers.registry import PAPER_TITLES, published
from oodrepro.report import leaderboard
from oodrepro.report.dvn_evidence import Evidence
from oodrepro.report.figures import agreement, why_dvn
from oodrepro.report.footnotes import TOY_NOTE
from oodrepro.report.galleries import Gallery
from oodrepro.report.leaderboard import leaderboard_forms
from oodrepro.report.own_tables import own_tables
from oodrepro.report.page import overview
from oodrepro.report.page.cells import CellIndex
from oodrepro.report.page.figures import page_figure, papers_figures
from oodrepro.report.page.overview import Overview
from oodrepro.report.page.tables import page_table, tables_worth_showing
from oodrepro.report.page.templating import assets, download, filled

# They have files and targets, but on the page they would only repeat it.
_ON_THE_LEADERBOARD = (
    *("own_auroc", "own_tnr_at_tpr95", "dvn_same_images"),
    *("verifier_detectors", "verifier_near_ood", "verifier_mistakes"),
)


def _why_dvn(root: Path, results: Results, evidence: Evidence | None) -> dict[str, Any]:
    if evidence is None:
        return {"evidence": None}
    caption = "DVN's AUROCs, its score against roughness, and its score under a wrong label"
    draw = partial(why_dvn.compose, results, evidence)
    return {
        "evidence": evidence,
        "why_figure": page_figure(root, why_dvn.FILES, caption, draw),
    }


def _about_the_papers(
    root: Path, results: Results, comparisons: list[Comparison]
) -> dict[str, Any]:
    printed, judged = published(), [row for row in comparisons if row.judged]
    figures, missing_figures = papers_figures(root, results)
    flags, plot = audit.audit(printed, audit.rounding_of(printed)), None
    if any(row.result and row.published.metric == "auroc" for row in comparisons):
        caption = "Measured against published AUROC, in one panel for each paper"
        plot = page_figure(root, agreement.FILES, caption, partial(agreement.compose, results))
    return {
        "paper_titles": PAPER_TITLES,
        "methods": METHODS,
        "tallies": tallies(comparisons),
        "tally_columns": COLUMNS,
        "untested": overview.reasons(comparisons, UNTESTED),
        "not_run": overview.reasons(comparisons, NOT_RUN),
        "shortfall": SHORTFALL,
        "several_seeds": SEVERAL_SEEDS,
        "indicative": sum(row.indicative for row in judged),
        "deviations": overview.common_deviations(judged),
        "plot": plot,
        "figures": figures,
        "missing_figures": missing_figures,
        "audited": len(audit.checkable_rows(printed)),
        "flags": flags,
        "other_definition": sum(map(overview.has_error_at_95, flags)),
    }


def page(
    root: Path,
    found: Overview,
    evidence: Evidence | None,
    galleries: list[Gallery],
    *,
    indexed: bool,
) -> str:
    """`root` holds the rendered figures."""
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
        **(_about_the_papers(root, results, comparisons) if papers else {}),
        **_why_dvn(root, results, evidence),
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
