"""What a paper claims, in our words, as a rule over cells."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from oodrepro.core.cells import Cell
from oodrepro.methods.cells import measured_cell
from oodrepro.papers.figures import Figure
from oodrepro.papers.table import Table


class Pair(NamedTuple):
    """A cell that the claim says is ahead of another; with no other, ahead of zero."""

    ahead: Cell
    behind: Cell | None = None


@dataclass(frozen=True)
class Claim:
    name: str
    statement: str
    # Where the paper makes it.
    source: str
    pairs: tuple[Pair, ...]
    metric: str = "auroc"
    # The lead, in points, above which a comparison is won.
    threshold: float = 0
    # How many of the comparisons it takes.
    needs: Literal["most", "all"] = "most"
    # Whether it compares variants of one detector. Those can tie, and say nothing if neither
    # detects.
    ablation: bool = False
    # Filled in when the papers are listed.
    paper: str = ""


def cells_of(method: str, *artefacts: Table | Figure) -> list[Cell]:
    cells = (cell for artefact in artefacts for cell in artefact.cells)
    return list(dict.fromkeys(cell for cell in cells if cell.method == method))


def beats(method: str, rivals: Iterable[str], *artefacts: Table | Figure) -> tuple[Pair, ...]:
    """`method` against each rival, wherever those tables or figures show the rival."""
    cells = (cell for rival in rivals for cell in cells_of(rival, *artefacts) if cell.negative)
    return tuple(Pair(measured_cell(*cell[:3], method), cell) for cell in cells)


def more_accurate(method: str, rival: str, artefact: Table | Figure) -> tuple[Pair, ...]:
    cells = (cell for cell in cells_of(rival, artefact) if not cell.negative)
    return tuple(Pair(measured_cell(*cell[:3], method), cell) for cell in cells)
