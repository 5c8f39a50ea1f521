"""Which outputs and stages of a model are read: as it declares, or as its user chooses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.core.provenance import Record
from oodrepro.data.class_map import read_class_map
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Location

_declared: ContextVar[list[Tensor] | None] = ContextVar("declared", default=None)


def declare_stages(maps: Sequence[Tensor]) -> None:
    """For a `forward` that knows its stages, so that they need not be guessed."""
    if (listener := _declared.get()) is not None:
        listener.extend(maps)


@contextmanager
def declared_stages() -> Iterator[list[Tensor]]:
    maps: list[Tensor] = []
    token = _declared.set(maps)
    try:
        yield maps
    finally:
        _declared.reset(token)


def listed(shapes: Sequence[Sequence[int]]) -> str:
    """Numbered from 1, as `layers` names them."""
    sizes = ("x".join(map(str, s[:1] if tuple(s[1:]) == (1, 1) else s)) for s in shapes)
    return ", ".join(f"{number} ({size})" for number, size in enumerate(sizes, 1))


def chosen_stages(layers: Sequence[int], shapes: Sequence[Sequence[int]]) -> list[int]:
    """Indices from 0. The last stage leads to the logits, so it is always among them."""
    if strange := [layer for layer in layers if layer not in range(1, len(shapes) + 1)]:
        raise UserError(f"The model has no stage {strange[0]!r}. Choose from {listed(shapes)}.")
    return sorted({int(layer) - 1 for layer in layers} | {len(shapes) - 1})


class ModelReading(Record):
    """A guard stores it."""

    # The output of a class, by name or by index, where the class's own name does not tell.
    class_map: dict[str, str] = Field(default_factory=dict)
    # Stages, numbered from 1.
    layers: list[int] | None = None
    # A guard keeps the stages that it was fitted with.
    stages_of_format_1: bool = False

    @classmethod
    def asked(
        cls, classes: Classes, class_map: Location | None, layers: Sequence[int] | None = None
    ) -> Self:
        outputs = {} if class_map is None else read_class_map(Path(class_map), classes)
        try:
            return cls.model_validate({"class_map": outputs, "layers": layers})
        except ValidationError as error:
            raise UserError(f"layers is {layers!r}. Give a list of stages' numbers.") from error
