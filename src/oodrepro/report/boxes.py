"""The parts of a filled table."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from statistics import fmean, stdev
from typing import NamedTuple

from oodrepro.core.cells import Cell
from oodrepro.evaluation.deviations import Deviation
from oodrepro.papers.published import Published
from oodrepro.papers.registry import ARTEFACTS, published
from oodrepro.papers.table import Numbers, Table

# The heading of our column, beside the paper's.
OURS = "Ours"


class Span(NamedTuple):
    text: str
    marks: tuple[str, ...] = ()
    # The papers' cell that the text reports, and the entry that it is part of.
    source: tuple[Cell, Numbers] | None = None
    # Each seed with its value. Empty unless it was measured.
    by_seed: tuple[tuple[int, float], ...] = ()
    # Their standard deviation, if there are several.
    spread: str = ""
    # What follows the number and its spread.
    after: str = ""
    # Its metric and the negatives that it was measured on, if it can be the best of its column.
    rivalry: tuple[str, str] | None = None
    best: bool = False

    @property
    def seeds(self) -> int:
        return len(self.by_seed)


def measured_span(by_seed: dict[int, float], decimals: int) -> Span:
    values = by_seed.values()
    spread = f"{stdev(values):.{decimals}f}" if len(values) > 1 else ""
    return Span(f"{fmean(values):.{decimals}f}", by_seed=tuple(by_seed.items()), spread=spread)


@dataclass(frozen=True)
class Box:
    """One entry. Its spans are joined by slashes."""

    spans: tuple[Span, ...]
    # The title of a set, which print leaves out where the row above has the same.
    names_set: bool = False
    deviations: tuple[Deviation, ...] = ()


class Heading(NamedTuple):
    group: str
    title: str
    numeric: bool

    def __str__(self) -> str:
        return f"{self.group}: {self.title}" if self.group else self.title


Rows = list[list[Box]]


def block_of(row: list[Box]) -> tuple[Box, ...]:
    """Equal for rows about the same classifier and sets."""
    return tuple(box for box in row if box.names_set)


def was_not_run(row: list[Box]) -> bool:
    spans = [span for box in row for span in box.spans]
    return any(span.source for span in spans) and not any(span.by_seed for span in spans)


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
