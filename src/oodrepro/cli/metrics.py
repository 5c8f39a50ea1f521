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
    """Compute AUROC and other metrics from two score files.

    A larger score must mean more in-distribution. The metrics are printed as percentages.

    Each file is a .npy array, an .npz file from OpenOOD, or UTF-8 text of at most 50 MB. A text
    file has one column or one row of numbers, or is a table with a column named score.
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
