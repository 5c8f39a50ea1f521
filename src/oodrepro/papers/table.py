"""A table as data: its layout, and which measurement goes where."""

from dataclasses import dataclass
from typing import NamedTuple

from oodrepro.core.cells import Cell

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


class Number(NamedTuple):
    """One metric of a cell."""

    cell: Cell
    metric: str
    # The difference from this cell follows in brackets.
    baseline: Cell | None = None
    # Which printed number it answers, where the table prints a cell under two validations.
    printed_under: str = ""


@dataclass(frozen=True)
class Best:
    """The highest value of one metric among some cells."""

    cells: tuple[Cell, ...]
    metric: str


@dataclass(frozen=True)
class Printed:
    """What a paper prints for one metric of a cell, under one validation."""

    cell: Cell
    metric: str
    under: str


Entry = str | InDist | Negative | Number | Best | Printed
Row = tuple[Entry, ...]


@dataclass(frozen=True)
class Column:
    title: str | InDist | Negative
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
    units: str = "as percentages"
    # Measured only if it is a target, or among the setting `extra_tables`.
    extra: bool = False

    @property
    def cells(self) -> tuple[Cell, ...]:
        numbers = (entry for row in self.rows for entry in row if isinstance(entry, Number))
        return tuple(dict.fromkeys(entry.cell for entry in numbers))

    @property
    def files(self) -> tuple[str, ...]:
        plain = (f"tables/{self.name}.{ending}" for ending in ("csv", "md", "tex"))
        return (*plain, f"compared/{self.name}.tex")
