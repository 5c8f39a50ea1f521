"""A user's classes: their order, and what a label or a model's output means."""

import logging
import operator
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oodrepro.core.errors import UserError, unknown
from oodrepro.core.spelling import composed, loosely, plain, whole_number

logger = logging.getLogger(__name__)

FEWEST_PER_CLASS = 10
FEWEST_IMAGES = 80

_SPLITS = {"train", "training", "val", "valid", "validation", "test"}


class Classes:
    def __init__(self, names: Sequence[str], columns: Sequence[int] | None = None) -> None:
        self.names = list(names)
        self._columns = columns
        self._exact = {composed(name): index for index, name in enumerate(names)}
        loose = [loosely(name) for name in names]
        counts = Counter(loose)
        self._loose = {key: index for index, key in enumerate(loose) if counts[key] == 1}

    @classmethod
    def of_training_set(
        cls, labels: Sequence[str], source: Path, fewest: int = FEWEST_IMAGES
    ) -> "Classes":
        """In numeric order if every name is a number, and otherwise in that of `ImageFolder`."""
        counts = Counter(labels)
        if {name.lower() for name in counts} <= _SPLITS:
            raise UserError(f"{source} holds splits, not classes. Name its training folder.")
        numbered = all(name.isdecimal() for name in counts)
        classes = cls(sorted(counts, key=int if numbered else str))
        classes.require_enough(labels, source, fewest)
        return classes

    def require_enough(self, labels: Sequence[str], source: object, fewest: int) -> None:
        counts = Counter(labels)
        if few := [name for name in self.names if counts[name] < FEWEST_PER_CLASS]:
            raise UserError(
                f"Class '{few[0]}' of {source} has too few images ({counts[few[0]]}). "
                f"Give every class at least {FEWEST_PER_CLASS}, or leave it out."
            )
        if len(labels) < fewest:
            raise UserError(f"{source} has {len(labels)} images. Supply at least {fewest}.")

    def __len__(self) -> int:
        return len(self.names)

    def named(self, label: str) -> int | None:
        # The apostrophe is how our own CSV files keep a name from running as a formula.
        for spelling in (label, label.removeprefix("'")):
            found = self._exact.get(composed(spelling), self._loose.get(loosely(spelling)))
            if found is not None:
                return found
        return None

    def meanings(self, labels: Sequence[str]) -> dict[str, int | None]:
        """Each label's class. Numbers are names if all of them can be, and otherwise indices."""
        found = {label: self.named(label) for label in dict.fromkeys(labels)}
        numbers = {label: n for label in found if (n := whole_number(label)) is not None}
        indices = {label: n if n < len(self) else None for label, n in numbers.items()}
        if all(found[label] is not None for label in numbers):
            if None not in indices.values() and found | indices != found:
                logger.warning("The labels could be indices too. They are read as class names.")
            return found
        # Where neither reading fits, the one that fits more leaves the label at fault.
        readings = (found, found | indices)
        return min(readings, key=lambda reading: list(reading.values()).count(None))

    def complaint(self, label: str) -> str:
        label = plain(label)[:80]
        if len(self) > 20:
            return f"Unknown label '{label}'. Give a class's name, or an index below {len(self)}."
        return unknown("label", label, self.names)

    def index(self, label: Any) -> int:
        """Text is a name, and an integer an index."""
        found = self.named(label) if isinstance(label, str) else operator.index(label)
        if found is None or not 0 <= found < len(self):
            raise UserError(self.complaint(str(label)))
        return found

    def columns(self, outputs: int) -> list[int]:
        """Which of a model's outputs stands for each class."""
        if self._columns is not None:
            return list(self._columns)
        if outputs == len(self):
            return list(range(outputs))
        if all(name.isdecimal() and int(name) < outputs for name in self.names):
            return [int(name) for name in self.names]
        raise UserError(
            f"The model has {outputs} outputs, and there are {len(self)} classes. "
            "To use only some outputs, name each class by the index of its output, "
            "or give --class-map."
        )
