"""`oodrepro report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    results: Annotated[
        Path,
        typer.Argument(
            help="One preset's folder, such as results/reference, or the folder of several."
        ),
    ],
    pictures: Annotated[
        bool, typer.Option(help="Show the data sets' images in report.html, if a run left any.")
    ] = True,
) -> None:
    """Render every table, figure and verdict, and report.html, again from the measurements.

    Given the folder of several presets, it renders each, and beside them the one report,
    index.html, which gives each number and claim from its best evidence.
    """
    from oodrepro.evaluation.evidence import presets_in, results_among_peers
    from oodrepro.measurements import require_measurements
    from oodrepro.report.one_report import render_presets
    from oodrepro.report.render import render_preset
    from oodrepro.report.stamps import INDEX, is_our_page, preset_state
    from oodrepro.report.summary import report_lines, summary

    if presets_in(results):
        render_presets(results, pictures=pictures)
        print(*report_lines(results), sep="\n")
        return
    require_measurements(results)
    state, found = preset_state(results), results_among_peers(results)
    indexed = is_our_page(results / ".." / INDEX)
    render_preset(results, found, state, pictures=pictures, indexed=indexed)
    print(summary(results, results=found))
