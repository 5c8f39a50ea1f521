"""All that the benchmark knows of one paper."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from oodrepro.config.settings import Settings
from oodrepro.core.cells import Cell
from oodrepro.methods.records import method_of
from oodrepro.papers.claims import Claim
from oodrepro.papers.figures import Figure
from oodrepro.papers.published import Published
from oodrepro.papers.table import Table

OWN_METHOD, VARIANT, BASELINE = "own", "variant", "baseline"


@dataclass(frozen=True)
class Paper:
    title: str
    # The method that it proposes.
    method: str
    # From `read_published(__name__)`. The file's column `paper` holds the folder's name.
    numbers: tuple[Published, ...] = ()
    # Each table and figure is a target. A printed table is called `<folder>_table<number>`.
    tables: tuple[Table, ...] = ()
    figures: tuple[Figure, ...] = ()
    claims: tuple[Claim, ...] = ()
    # What a whole run measures beyond the tables and figures.
    further_cells: Callable[[Settings], Iterable[Cell]] = lambda settings: ()
    # How a printed number differs from the one that it was copied from.
    miscopy: Callable[[Published], str] = lambda number: ""
    # Any other doubt about a printed number.
    doubt: Callable[[Published], str] = lambda number: ""
    # Why no verdict on a printed number can be firm.
    caveat: Callable[[Published], str] = lambda number: ""
    # How the report names it.
    full_title: str = ""
    authors: str = ""

    def role(self, number: Published) -> str:
        """By the cell, so that the plain classifier's error is no credit to a detector."""
        method = method_of(number.cell)
        if method.name == self.method:
            return OWN_METHOD
        return VARIANT if method.variant_of == self.method else BASELINE

    def note(self, number: Published) -> str:
        return "; ".join(filter(None, (self.miscopy(number), self.doubt(number))))
