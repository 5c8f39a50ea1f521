"""Render one target from the measurements, and show it."""

from oodrepro.config.specs import RenderSpec
from oodrepro.core.storage import write_text
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.results import results_in
from oodrepro.evaluation.run import Run, save_run
from oodrepro.papers.registry import ARTEFACTS, TABLES_AND_FIGURES
from oodrepro.papers.table import Table
from oodrepro.report.grid import fill
from oodrepro.report.leaderboard import board_grid
from oodrepro.report.render import render_all, render_artefact, render_leaderboard, render_listings
from oodrepro.report.summary import summary, table_text
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.plan import rendered_state


def run(spec: RenderSpec, layout: Layout) -> None:
    root, state = layout.root, rendered_state(spec, layout)
    results, artefact = results_in(root, Run(**spec.run)), ARTEFACTS.get(spec.target)
    is_whole = spec.target not in TABLES_AND_FIGURES
    if is_whole or not (root / "run.json").exists():
        save_run(root, results.run)
    if not is_whole:
        if artefact:
            files = render_artefact(root, artefact, results)
            grids = [fill(artefact, results)] if isinstance(artefact, Table) else []
        else:
            ranked = boards(results, spec.methods, spec.negatives)
            files = render_leaderboard(root, ranked, results)
            grids = [board_grid(board, results) for board in ranked]
        print("", *map(table_text, grids), f"Wrote {', '.join(files)} in {root}.\n", sep="\n")
        return
    files = render_all(root, results) if spec.target == "report" else render_listings(root, results)
    write_text(layout.stamp(spec.target), "\n".join([state, "run.json", *files]))
    print(f"\n{summary(root, spec.methods, results)}\n")
