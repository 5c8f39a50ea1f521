"""`oodrepro metrics`."""

import json
from pathlib import Path
from typing import Annotated

import typer


def metrics(
    id_scores: Annotated[Path, typer.Argument(help="Scores of in-distribution images.")],
    ood_scores: Annotated[Path, typer.Argument(help="Scores of out-of-distribution images.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Print the detection metrics of two score files, as percentages.

    A larger score means more in-distribution. Each file is a .npy array, OpenOOD's .npz, or UTF-8
    text with one column or one row of numbers, or a table with a column named score. It has at most
    50 MB. Titles, comments after #, empty rows and quotes are skipped. Decimal commas are read
    where they can mean nothing else.
    """
    from oodrepro.evaluation.metrics import detection_metrics
    from oodrepro.evaluation.score_files import read_scores

    values = detection_metrics(read_scores(id_scores), read_scores(ood_scores))
    if as_json:
        print(json.dumps({name: round(value, 10) for name, value in values.items()}))
        return
    width = max(map(len, values))
    for name, value in values.items():
        print(f"{name:<{width}}  {value:6.2f}")
