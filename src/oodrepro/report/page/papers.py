"""What the page shows only of a run about the papers, figures included."""

from functools import partial
from pathlib import Path
from typing import Any

from oodrepro.evaluation import audit
from oodrepro.evaluation.accuracy_check import SHORTFALL, UNTESTED
from oodrepro.evaluation.comparison import COLUMNS, Comparison, tallies
from oodrepro.evaluation.paired import SEVERAL_SEEDS
from oodrepro.evaluation.results import NOT_RUN, Results
from oodrepro.methods.records import METHODS
from oodrepro.papers.registry import PAPER_TITLES, published
from oodrepro.report.dvn_evidence import Evidence
from oodrepro.report.figures import agreement, why_dvn
from oodrepro.report.page import overview
from oodrepro.report.page.figures import page_figure, papers_figures


def why_dvn_fails(root: Path, results: Results, evidence: Evidence) -> dict[str, Any]:
    caption = "DVN's AUROCs, its score against roughness, and its score under a wrong label"
    draw = partial(why_dvn.compose, results, evidence)
    return {
        "evidence": evidence,
        "why_figure": page_figure(root, why_dvn.FILES, caption, draw),
    }


def about_the_papers(root: Path, results: Results, comparisons: list[Comparison]) -> dict[str, Any]:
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
