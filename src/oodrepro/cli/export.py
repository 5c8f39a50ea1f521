"""`oodrepro export`."""

from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import MODEL_HELP, Accept, ClassMap, Encoder, Guard, Size


def export(
    verifier: Guard,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    model: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise to 8 bits for speed. Needs --calibration.")
    ] = False,
    calibration: Annotated[
        Path | None,
        typer.Option(help="At least 20 new in-distribution images, to check --int8 on."),
    ] = None,
    accept: Accept = None,
    size: Size = None,
    class_map: ClassMap = None,
    encoder: Encoder = None,
) -> None:
    """Export a guard as an ONNX file that runs without torch.

    With --model, the file holds your classifier too, and needs only images as its input. It is
    written only if its verdicts agree with the guard's on a set of test images.
    """
    oodrepro.export(
        verifier,
        out,
        model=model,
        int8=int8,
        calibration=calibration,
        accept=accept,
        size=size,
        class_map=class_map,
        encoder=encoder,
    )
    print(f"Wrote {out}.")
