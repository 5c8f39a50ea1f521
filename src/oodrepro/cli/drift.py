"""`oodrepro drift`."""

from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import GuardOrExport

TOO_FEW = "Too few images to check the batch for drift."
# `verify` has 3 for unreadable images.
_DRIFTED = 4


def drift(
    verifier: GuardOrExport,
    verdicts: Annotated[
        Path, typer.Argument(help="The CSV file from `verify`, or the saved output of serve.py.")
    ],
) -> None:
    """Test a batch of verdicts for drift.

    A batch has drifted if more of its images score low than chance explains, compared with the
    guard's calibration images. The test needs at least 20 verdicts, but no model and no images. The
    exit status is 4 if the batch has drifted.
    """
    found = oodrepro.drift(verifier, verdicts)
    print(found or TOO_FEW)
    if found and found.drifted:
        raise typer.Exit(_DRIFTED)
