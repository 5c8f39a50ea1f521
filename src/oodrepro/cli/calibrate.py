"""`oodrepro calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import (
    MODEL_HELP,
    Accept,
    ClassMap,
    Device,
    Encoder,
    Guard,
    Independent,
    KeepExamples,
    OwnDetector,
    Predictions,
    Size,
)


def calibrate(
    verifier: Guard,
    images: Annotated[Path, typer.Argument(help="Good images that it was not fitted on.")],
    out: Annotated[Path, typer.Option(help="The new guard's file.")],
    accept: Accept = None,
    per_class: Annotated[
        bool | None,
        typer.Option(
            "--per-class/--pooled",
            help="Refuse unless every class can keep that share, or set one threshold for all "
            "classes. By default, as before.",
        ),
    ] = None,
    independent: Independent = False,
    keep_examples: KeepExamples = False,
    predictions: Predictions = None,
    model: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    size: Size = None,
    class_map: ClassMap = None,
    detector: OwnDetector = None,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Calibrate a guard on new good images, without training it again.

    Their labels come from their class folders, the predictions, the model, or else the guard.
    A class that they pass over keeps its earlier calibration images.
    """
    oodrepro.calibrate(
        verifier,
        images,
        out,
        accept=accept,
        per_class=per_class,
        independent=independent,
        keep_examples=keep_examples,
        predictions=predictions,
        model=model,
        size=size,
        class_map=class_map,
        detector=detector,
        encoder=encoder,
        device=device,
    )
    print(f"Wrote {out}.")
