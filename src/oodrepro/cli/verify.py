"""`oodrepro verify`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.drift import TOO_FEW
from oodrepro.cli.options import (
    MODEL_HELP,
    Accept,
    ClassMap,
    DetectorAddress,
    Device,
    Encoder,
    Guard,
    Predictions,
    Size,
)

# 1 is an error that stopped the command, and 2 a wrong use of it.
_SOME_UNREADABLE = 3


def verify(
    verifier: Guard,
    images: Annotated[
        Path, typer.Argument(help="A folder, an archive, an .npz file or one image.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file to write.")],
    predictions: Predictions = None,
    model: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    size: Size = None,
    class_map: ClassMap = None,
    detector: DetectorAddress = None,
    accept: Accept = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add a column with the reason for each rejection.")
    ] = False,
    report: Annotated[
        Path | None, typer.Option(help="Also write an HTML page of the lowest-scoring images.")
    ] = None,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Accept or reject each image, using a guard.

    The guard judges whether an image is likely under its predicted label. That label comes from
    --predictions, from --model, or else from the guard itself. The CSV file has the columns image,
    label, score, p_value and accepted. The command also tests the whole batch for drift.

    An image that cannot be read is rejected, and the exit status is then 3.
    """
    tally = oodrepro.verify(
        verifier,
        images,
        out,
        predictions=predictions,
        model=model,
        size=size,
        class_map=class_map,
        detector=detector,
        accept=accept,
        explain=explain,
        report=report,
        encoder=encoder,
        device=device,
    )
    whose = "" if predictions or model else ", under the guard's own labels"
    page = f" and {report}" if report else ""
    print(f"Accepted {tally.accepted:,} of {tally.images:,}{whose}. Wrote {out}{page}.")
    print(tally.drift or TOO_FEW)
    if tally.unreadable:
        name, reason = next(iter(tally.unreadable.items()))
        count = f"{len(tally.unreadable):,} of {tally.images:,}"
        print(
            f"{count} could not be read, and are rejected. The first is {name}, {reason}.",
            file=sys.stderr,
        )
        raise typer.Exit(_SOME_UNREADABLE)
