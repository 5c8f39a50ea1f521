"""`oodrepro rank`."""

from pathlib import Path
from typing import Annotated

import typer

from oodrepro.core.errors import UserError


def rank(
    folder: Annotated[Path, typer.Argument(help="A folder with a subfolder for each method.")],
    in_dist: Annotated[str, typer.Option("--id", help="The name of the in-distribution set.")],
    out: Annotated[Path, typer.Option(help="The folder to write tables/ and figures/ in.")],
    near: Annotated[
        list[str] | None,
        typer.Option(help="The name of a near-OOD set. Repeat it for each. The others are far."),
    ] = None,
) -> None:
    """Make a leaderboard from scores that you already have.

    Lay the files out as METHOD/[SEED/][scores/]SET, such as msp/svhn.csv or msp/s0/scores/svhn.npz.
    Each is a file that `oodrepro metrics` reads, with at most 500,000 scores. A larger score must
    mean more in-distribution. Every method must list a set's images in the same order, because
    methods are compared image by image.
    """
    from oodrepro.evaluation.score_folders import board_of
    from oodrepro.report.leaderboard import sets_grid
    from oodrepro.report.leaderboard_forms import write_leaderboard
    from oodrepro.report.summary import table_text

    if any(out.glob("measurements")) or any(out.glob("*/measurements")):
        raise UserError(
            f"{out} holds a run's results, whose leaderboard would be lost. Change --out."
        )
    if out.resolve() == folder.resolve():
        raise UserError(f"{out} is the folder of scores. Give --out another folder.")
    board = board_of(folder, in_dist, near or [], out)
    files = write_leaderboard(out, [board], {})
    print(table_text(sets_grid(board)), f"\nWrote {', '.join(files)} in {out}.", sep="\n")
