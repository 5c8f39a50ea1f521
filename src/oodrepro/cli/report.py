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

    Given the folder of several presets, it renders each, and an index.html that leads to them.
    """
    from oodrepro.evaluation.results import results_in
    from oodrepro.measurements import require_measurements
    from oodrepro.report.render import presets_in, render_all, render_presets
    from oodrepro.report.summary import summary

    if presets_in(results):
        print(f"Open {render_presets(results, pictures=pictures)}.")
        return
    require_measurements(results)
    render_all(results, found := results_in(results), pictures=pictures)
    print(summary(results, results=found))
