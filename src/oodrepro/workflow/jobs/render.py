"""Render one target from the measurements, and show it."""

from oodrepro.config.specs import RenderSpec
from oodrepro.core.storage import write_text
from oodrepro.evaluation.results import results_in
from oodrepro.evaluation.run import Run, save_run
from oodrepro.papers.registry import ARTEFACTS
from oodrepro.papers.table import Table
from oodrepro.report.render import render_all, render_artefact, render_listings
from oodrepro.report.summary import summary, table_text
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.plan import rendered_state


def run(spec: RenderSpec, layout: Layout) -> None:
    root, state = layout.root, rendered_state(spec, layout)
    results, artefact = results_in(root, Run(**spec.run)), ARTEFACTS.get(spec.target)
    if not artefact or not (root / "run.json").exists():
        save_run(root, results.run)
    if artefact:
        files = render_artefact(root, artefact, results)
        shown = f"{table_text(artefact, results)}\n" if isinstance(artefact, Table) else ""
        print(f"\n{shown}Wrote {', '.join(files)} in {root}.\n")
        return
    files = render_all(root, results) if spec.target == "report" else render_listings(root, results)
    write_text(layout.stamp(spec.target), "\n".join([state, "run.json", *files]))
    print(f"\n{summary(root, spec.methods, results)}\n")
