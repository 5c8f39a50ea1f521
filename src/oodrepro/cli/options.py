"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from oodrepro.core.errors import UserError

MODEL_HELP = "hf://ORG/NAME or such a folder, a torch.export file, module:name or file.py:name."

ACCEPT_HELP = "The share of good images to accept, such as 0.99."

Guard = Annotated[Path, typer.Argument(metavar="GUARD", help="A file that `oodrepro fit` wrote.")]
GuardOrExport = Annotated[
    Path, typer.Argument(metavar="GUARD", help="A file that `oodrepro fit` or `export` wrote.")
]
Accept = Annotated[float | None, typer.Option(help=f"{ACCEPT_HELP} By default, the guard's own.")]
OwnDetector = Annotated[
    str | None, typer.Option(help="Your own detector again, as file.py:Class or module:Class.")
]
Predictions = Annotated[
    Path | None, typer.Option(help="A CSV file with the columns image and label.")
]
ClassMap = Annotated[
    Path | None,
    typer.Option(help="A CSV file with the columns class and output, where their names differ."),
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Encoder = Annotated[
    str | None,
    typer.Option(help="A pretrained verifier's encoder: hf://ORG/NAME, or such a folder."),
]
Epochs = Annotated[
    int | None,
    typer.Option(min=1, help="Passes over the images. By default, from 3 for many to 60 for few."),
]
Independent = Annotated[
    bool,
    typer.Option(
        "--independent",
        help="Every image shows another thing, however alike they look. Otherwise frames of one "
        "scene and crops of one photograph are found, and count once.",
    ),
]
KeepExamples = Annotated[
    bool,
    typer.Option(
        "--keep-examples",
        help="Let a pretrained verifier hold small copies of its training images and their names, "
        "to show the nearest beside a verdict. In evaluate, let the report show images too.",
    ),
]
Layers = Annotated[
    str | None,
    typer.Option(help="The model's stages to read, such as 2,4. By default, all that are listed."),
]
Seed = Annotated[int, typer.Option(min=0, help="Of the training.")]
Size = Annotated[
    int | None,
    typer.Option(
        help="The side of the square images that the model takes, if it does not say. By default, "
        "the training images' usual size, up to 224."
    ),
]


def stage_numbers(layers: str | None) -> list[int] | None:
    try:
        return None if layers is None else [int(part) for part in layers.split(",")]
    except ValueError:
        raise UserError(f"--layers is '{layers}'. Give stages by number, such as 2,4.") from None
