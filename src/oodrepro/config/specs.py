"""What each job is made from: only the settings that it depends on."""

import pkgutil
from pathlib import Path
from typing import Any

from oodrepro.cells import Cell
from oodrepro.config.base import Recipe, Section, Splits
from oodrepro.storage import digest


class Spec(Section):
    @property
    def key(self) -> str:
        return digest(self.model_dump(mode="json"))


class ImagesSpec(Spec):
    name: str
    split: str
    data_dir: Path
    offline: bool
    needs_captions: bool
    # Where a user's own set lies.
    source: Path | None = None


class NetworkSpec(Spec):
    name: str
    in_dist: str
    # Empty for a verifier, which serves every classifier of its data set.
    backbone: str
    seed: int
    # `module:Class` of an `Objective`.
    objective: str
    recipe: Recipe
    options: dict[str, Any]
    held_out: int
    train: int | None = None


class AttackSpec(Spec):
    name: str
    classifier: NetworkSpec
    settings: dict[str, Any]
    splits: Splits
    images: int | None


class MethodSpec(Spec):
    # `module:Class` of a `Detector`.
    detector: str
    settings: dict[str, Any]
    verifier: NetworkSpec | None = None


class ScoringSpec(Spec):
    """Some cells of one classifier, with the methods and attacks that they name."""

    group: str
    classifier: NetworkSpec
    splits: Splits
    cells: tuple[Cell, ...]
    methods: dict[str, MethodSpec]
    attacks: dict[str, AttackSpec]
    # The settings of the adaptive attack, if a cell names it.
    adaptive: dict[str, Any] | None = None


class PicturesSpec(ScoringSpec):
    """The measured cells whose images the report shows."""


def resolve(address: str) -> Any:
    """The class at `module:Class`. Specs hold addresses so that planning imports no torch."""
    return pkgutil.resolve_name(address)
