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
    verdicts: Annotated[Path, typer.Argument(help="What verify wrote, or serve.py printed.")],
) -> None:
    """Test whether a batch of verdicts is worse than the calibration images.

    It needs no model and no images. The exit status is 4 if the batch has drifted.
    """
    found = oodrepro.drift(verifier, verdicts)
    print(found or TOO_FEW)
    if found and found.drifted:
        raise typer.Exit(_DRIFTED)
