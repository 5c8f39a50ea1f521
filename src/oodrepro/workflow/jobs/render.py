"""Render one target from the measurements, and show it."""

from oodrepro.config.specs import RenderSpec
from oodrepro.evaluation.evidence import results_among_peers
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.run import Run, save_run
from oodrepro.papers.registry import ARTEFACTS, TABLES_AND_FIGURES
from oodrepro.papers.table import Table
from oodrepro.report import render, stamps
from oodrepro.report.grid import fill
from oodrepro.report.intervals import load_intervals
from oodrepro.report.leaderboard import groups_grid
from oodrepro.report.one_report import render_report
from oodrepro.report.summary import summary, table_text
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.plan import has_listings


def _one_target(spec: RenderSpec, layout: Layout) -> None:
    root, artefact = layout.root, ARTEFACTS.get(spec.target)
    if not (root / "run.json").exists():
        save_run(root, Run(**spec.run))
    results = results_among_peers(root, Run(**spec.run))
    if artefact:
        files = render.render_artefact(root, artefact, results)
        grids = [fill(artefact, results)] if isinstance(artefact, Table) else []
    else:
        ranked = boards(results, spec.methods, spec.negatives)
        files = render.render_leaderboard(root, ranked, results)
        grids = list(map(groups_grid, ranked))
    print("", *map(table_text, grids), f"Wrote {', '.join(files)} in {root}.\n", sep="\n")


def _whole(spec: RenderSpec, layout: Layout) -> None:
    """Committed files are left as they are while their stamps are current."""
    root, is_report = layout.root, spec.target == "report"
    state = stamps.preset_state(root)
    if not (is_listed := has_listings(spec, root, state)):
        save_run(root, Run(**spec.run))
        state = stamps.preset_state(root)
    report_state = stamps.report_state(root.parent)
    results = results_among_peers(root)
    if is_listed:
        load_intervals(root, results)
    else:
        render.stamp_listings(root, results, state)
    if is_report:
        files = render.render_page(root, results, indexed=True)
    else:
        files = render.render_rankings(root, results)
    stamps.save_stamp(layout.stamp(spec.target), stamps.stamp_of(state, root, files))
    if is_report and stamps.is_report_due(root):
        render_report(root.parent, results.known, report_state)
    is_page_current = is_report or stamps.is_current(layout.stamp("report"), state, root)
    print(f"\n{summary(root, spec.methods, results, is_page_current=is_page_current)}\n")


def run(spec: RenderSpec, layout: Layout) -> None:
    (_one_target if spec.target in TABLES_AND_FIGURES else _whole)(spec, layout)
