"""`oodrepro report`."""

from pathlib import Path
from typing import Annotated

import typer

from oodrepro.errors import UserError


def report(
    results: Annotated[Path, typer.Argument(help="One preset's folder, such as results/quick.")],
) -> None:
    """Render every table, figure and comparison again from the measurements."""
    from oodrepro.measurements import measurement_paths

    if not measurement_paths(results):
        presets = sorted(folder.parent for folder in results.glob("*/measurements"))
        example = presets[0] if presets else "results/quick"
        raise UserError(
            f"{results} holds no measurements. Name one preset's folder, such as {example}."
        )

    from oodrepro.report.render import render_all
    from oodrepro.report.summary import summary

    render_all(results)
    print(summary(results))
