"""`oodrepro report`."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    results: Annotated[
        Path,
        typer.Argument(
            help="A results folder, such as results, or one preset's, such as results/reference."
        ),
    ],
    pictures: Annotated[
        bool,
        typer.Option(help="Show sample images in report.html. Leave them out before publishing."),
    ] = True,
) -> None:
    """Render the report from stored measurements.

    This trains and scores nothing. Each preset's folder gets its tables, figures, CSV files and
    report.html. A folder that holds several presets also gets index.html, the combined report,
    which takes each number from the preset with the best evidence for it.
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
