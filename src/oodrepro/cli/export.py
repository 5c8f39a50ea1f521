"""`oodrepro export`."""

from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import MODEL_HELP, Accept, ClassMap, Encoder, Guard, Size


def export(
    verifier: Guard,
    out: Annotated[Path, typer.Option(help="The ONNX file.")],
    model: Annotated[str | None, typer.Option(help=f"It goes into the file. {MODEL_HELP}")] = None,
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise, for speed. It needs --calibration.")
    ] = False,
    calibration: Annotated[
        Path | None,
        typer.Option(help="For --int8: 20 or more good images, to measure the change on."),
    ] = None,
    accept: Accept = None,
    size: Size = None,
    class_map: ClassMap = None,
    encoder: Encoder = None,
) -> None:
    """Write a guard as one ONNX file, which runs without torch."""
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
