"""A figure as data: which methods it draws, against which negatives."""

from dataclasses import dataclass
from typing import Literal

from oodrepro.core.cells import Cell
from oodrepro.methods.cells import measured_cell

Kind = Literal["thresholds", "curves", "histograms", "bars", "eta", "budgets", "lengths"]


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    kind: Kind
    in_dist: str
    backbone: str
    # An empty name stands for the accuracy of each method's classifier.
    negatives: tuple[str, ...]
    # Each method, and what the figure calls it.
    methods: dict[str, str]
    # As a table's.
    extra: bool = False

    def cell(self, negative: str, method: str) -> Cell:
        return measured_cell(self.in_dist, self.backbone, negative, method)

    @property
    def cells(self) -> tuple[Cell, ...]:
        return tuple(self.cell(name, method) for name in self.negatives for method in self.methods)

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(f"figures/{self.name}.{ending}" for ending in ("png", "pdf"))
