"""Options that several commands share."""

from typing import Annotated

import typer

MODEL_HELP = "A torch.export file, module:function or file.py:function."

Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]
Epochs = Annotated[
    int | None,
    typer.Option(min=1, help="Passes over the images. By default, more for fewer images."),
]
Seed = Annotated[int, typer.Option(min=0, help="Of the training.")]
Size = Annotated[
    int | None,
    typer.Option(help="The side of the square images that the model takes, if it does not say."),
]
