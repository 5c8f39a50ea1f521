"""`oodrepro rank`."""

from pathlib import Path
from typing import Annotated

import typer

from oodrepro.core.errors import UserError


def rank(
    folder: Annotated[Path, typer.Argument(help="Scores, as METHOD/[SEED/][scores/]SET.")],
    in_dist: Annotated[str, typer.Option("--id", help="The in-distribution set, by its name.")],
    out: Annotated[Path, typer.Option(help="The folder to write tables/ and figures/ in.")],
    near: Annotated[
        list[str] | None, typer.Option(help="A near OOD set; repeat it. Other sets count as far.")
    ] = None,
) -> None:
    """Make the leaderboard from scores that other code produced.

    A larger score means more in-distribution. Each SET is OpenOOD's .npz, or any file that
    `oodrepro metrics` reads, with at most 500,000 scores. Every method must list a set's images in
    the same order, since equally long sets are compared image by image.
    """
    from oodrepro.evaluation.score_folders import board_of
    from oodrepro.report.leaderboard import sets_grid
    from oodrepro.report.leaderboard_forms import write_leaderboard
    from oodrepro.report.summary import table_text

    if any(out.glob("measurements")) or any(out.glob("*/measurements")):
        raise UserError(
            f"{out} holds a run's results, whose leaderboard would be lost. Name another."
        )
    if out.resolve() == folder.resolve():
        raise UserError(f"{out} is the folder of scores. Name another to write.")
    board = board_of(folder, in_dist, near or [], out)
    files = write_leaderboard(out, [board], {})
    print(table_text(sets_grid(board)), f"\nWrote {', '.join(files)} in {out}.", sep="\n")
