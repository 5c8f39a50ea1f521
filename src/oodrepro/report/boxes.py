"""The parts of a filled table."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from statistics import fmean, stdev
from typing import NamedTuple

from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.results import Result
from oodrepro.papers.published import Published
from oodrepro.papers.registry import ARTEFACTS, published
from oodrepro.papers.table import Number, Table
from oodrepro.report.footnotes import Note

# The headings of two columns that belong together.
OURS, PAPER = "Ours", "Paper"


class Box(NamedTuple):
    """One entry: a label or a single number."""

    text: str
    marks: tuple[str, ...] = ()
    # What it reports, what was measured for that, and the published number that it answers.
    source: Number | None = None
    result: Result | None = None
    comparison: Comparison | None = None
    preset: str = ""
    # Each seed with its value. Empty unless it was measured.
    by_seed: tuple[tuple[int, float], ...] = ()
    # Their standard deviation, if there are several.
    spread: str = ""
    # Printed in place of the spread.
    interval: str = ""
    # What follows the number at once.
    after: str = ""
    # Its metric and the negatives that it was measured on, if it can be the best of its column.
    rivalry: tuple[str, str] | None = None
    best: bool = False
    # The title of a set, which print leaves out where the row above has the same.
    names_set: bool = False

    @property
    def seeds(self) -> int:
        return len(self.by_seed)


def measured_box(by_seed: dict[int, float], decimals: int) -> Box:
    values = by_seed.values()
    spread = f"{stdev(values):.{decimals}f}" if len(values) > 1 else ""
    return Box(f"{fmean(values):.{decimals}f}", by_seed=tuple(by_seed.items()), spread=spread)


class Heading(NamedTuple):
    group: str
    title: str
    numeric: bool

    def __str__(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


Rows = list[list[Box]]


def block_of(row: list[Box]) -> tuple[str, ...]:
    """Equal for rows about the same classifier and sets."""
    return tuple(box.text for box in row if box.names_set)


def was_not_run(row: list[Box]) -> bool:
    return any(box.source for box in row) and not any(box.by_seed for box in row)


@dataclass(frozen=True)
class Grid:
    """A filled table, ready for any format."""

    name: str
    caption: str
    headings: list[Heading]
    rows: Rows
    notes: list[Note]

    @property
    def boxes(self) -> list[Box]:
        return [box for row in self.rows for box in row]

    def tail(self, box: Box) -> str:
        """How far a number could move."""
        return f" [{box.interval}]" if box.interval else f" ± {box.spread}" * bool(box.spread)

    def printed_rows(self) -> Rows:
        """The rows, with each set named only at the top of its block."""
        printed = self.rows[:1]
        for above, row in pairwise(self.rows):
            same_block, boxes = True, []
            for upper, box in zip(above, row, strict=True):
                same_block &= not box.names_set or box == upper
                boxes.append(Box("") if box.names_set and same_block else box)
            printed.append(boxes)
        return printed


_VALIDATED_ON = {"ood": "OOD", "adversarial": "adversarial"}


@cache
def _appearances() -> Counter[tuple[object, ...]]:
    return Counter((number.artefact, number.cell, number.metric) for number in published())


def place_of(number: Published) -> str:
    """Enough to tell apart the values that a paper gives for one measurement."""
    if _appearances()[number.artefact, number.cell, number.metric] == 1:
        return f"Table {number.table}"
    samples = _VALIDATED_ON.get(number.validation, number.validation)
    return f"Table {number.table}, validation on {samples} samples"


def decimals_of(number: Published) -> int:
    table = ARTEFACTS.get(number.artefact)
    return table.decimals if isinstance(table, Table) else 2


def as_published(number: Published) -> str:
    """With the decimals of its table, unless that would round it."""
    text = f"{number.value:.{decimals_of(number)}f}"
    return text if float(text) == number.value else str(number.value)
