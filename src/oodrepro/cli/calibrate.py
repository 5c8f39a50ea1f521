"""`oodrepro calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import (
    MODEL_HELP,
    Accept,
    ClassMap,
    DetectorAddress,
    Device,
    Encoder,
    Guard,
    Independent,
    KeepExamples,
    Predictions,
    Size,
)


def calibrate(
    verifier: Guard,
    images: Annotated[
        Path, typer.Argument(help="In-distribution images that the guard was not fitted on.")
    ],
    out: Annotated[Path, typer.Option(help="The file to write the new guard to.")],
    accept: Accept = None,
    per_class: Annotated[
        bool | None,
        typer.Option(
            "--per-class/--pooled",
            help="--per-class stops unless every class has enough images for a threshold of its "
            "own. --pooled sets one threshold for all classes. By default, the guard keeps its "
            "setting.",
        ),
    ] = None,
    independent: Independent = False,
    keep_examples: KeepExamples = False,
    predictions: Predictions = None,
    model: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    size: Size = None,
    class_map: ClassMap = None,
    detector: DetectorAddress = None,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Set a guard's thresholds from new images.

    Use this after a change of camera, or to accept a different share of images. Nothing is trained
    again. The images' labels come from their class folders, from --predictions, from --model, or
    else from the guard. A class with too few new images keeps its earlier calibration images.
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
