"""A table as data: its layout, and which measurement goes where."""

from dataclasses import dataclass

from oodrepro.cells import Cell

# Where the paper prints no number.
DASH = "-"


@dataclass(frozen=True)
class InDist:
    """The title of an in-distribution set, followed by that of the backbone if there is one."""

    name: str
    backbone: str = ""


@dataclass(frozen=True)
class Negative:
    """The title of a set of negatives."""

    name: str


@dataclass(frozen=True)
class Numbers:
    """One metric of some cells, joined by slashes."""

    cells: tuple[Cell, ...]
    metric: str
    # The difference from this cell follows in brackets.
    baseline: Cell | None = None


Entry = str | InDist | Negative | Numbers
Row = tuple[Entry, ...]


@dataclass(frozen=True)
class Column:
    title: str | InDist
    # A heading that spans the neighbouring columns of the same group.
    group: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: tuple[Column, ...]
    rows: tuple[Row, ...]
    notes: tuple[str, ...] = ()
    decimals: int = 1

    @property
    def cells(self) -> tuple[Cell, ...]:
        numbers = (entry for row in self.rows for entry in row if isinstance(entry, Numbers))
        return tuple(dict.fromkeys(cell for entry in numbers for cell in entry.cells))

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(f"tables/{self.name}.{ending}" for ending in ("csv", "md", "tex"))
