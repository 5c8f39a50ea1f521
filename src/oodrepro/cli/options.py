"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from oodrepro.core.errors import UserError

MODEL_HELP = (
    "Your classifier: hf://ORG/NAME, a folder saved by timm or transformers, a torch.export file, "
    "module:name or file.py:name."
)

ACCEPT_HELP = "The share of in-distribution images to accept, such as 0.99."

Guard = Annotated[Path, typer.Argument(metavar="GUARD", help="A file that `oodrepro fit` wrote.")]
GuardOrExport = Annotated[
    Path, typer.Argument(metavar="GUARD", help="A file that `oodrepro fit` or `export` wrote.")
]
Accept = Annotated[
    float | None, typer.Option(help=f"{ACCEPT_HELP} The default is the share stored in the guard.")
]
DetectorAddress = Annotated[
    str | None,
    typer.Option(
        help="If the guard was fitted with your own detector, its class, as file.py:Class or "
        "module:Class."
    ),
]
Predictions = Annotated[
    Path | None,
    typer.Option(help="Your classifier's predictions: a CSV file with columns image and label."),
]
ClassMap = Annotated[
    Path | None,
    typer.Option(
        help="A CSV file with columns class and output, which matches your class folders to the "
        "model's outputs if their names differ."
    ),
]
Device = Annotated[str, typer.Option(help="Where to compute: auto, cpu or cuda.")]
Encoder = Annotated[
    str | None,
    typer.Option(
        help="The image encoder that a pretrained verifier uses: hf://ORG/NAME, or a folder saved "
        "by timm or transformers."
    ),
]
Epochs = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="Training epochs, for a detector that trains a network. The default ranges from 3 "
        "for a large set to 60 for a small one.",
    ),
]
Independent = Annotated[
    bool,
    typer.Option(
        "--independent",
        help="Treat all images as independent, even if they look alike. By default, the frames of "
        "one video or the crops of one photograph count as one scene.",
    ),
]
KeepExamples = Annotated[
    bool,
    typer.Option(
        "--keep-examples",
        help="Store thumbnails and names of the training images in a pretrained verifier, so that "
        "it can show the nearest ones beside a verdict. With `evaluate`, the report shows images "
        "too.",
    ),
]
Layers = Annotated[
    str | None,
    typer.Option(
        help="The model's stages that detectors read, by number, such as 2,4. The command lists "
        "the stages that it finds, and reads all of them by default."
    ),
]
Seed = Annotated[int, typer.Option(min=0, help="The random seed.")]
Size = Annotated[
    int | None,
    typer.Option(
        help="The model's input size in pixels, if the model does not state it. The default is "
        "the usual size of the training images, up to 224."
    ),
]


def stage_numbers(layers: str | None) -> list[int] | None:
    try:
        return None if layers is None else [int(part) for part in layers.split(",")]
    except ValueError:
        raise UserError(f"--layers is '{layers}'. Give stages by number, such as 2,4.") from None
