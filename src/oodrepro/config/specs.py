"""What each job is made from: only the settings that it depends on."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from oodrepro.config.base import Recipe, Section, Splits
from oodrepro.core.cells import Cell
from oodrepro.core.storage import digest

# From `methods/revisions.py`. Left out of a key while it is 0.
Revision = Annotated[int, Field(exclude_if=lambda revision: not revision)]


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


class DownloadSpec(Spec):
    """A released checkpoint by its file's name, or an encoder by its address."""

    name: str
    offline: bool


class NetworkSpec(Spec):
    """What a network is known by. The three kinds below say where its weights come from."""

    name: str
    in_dist: str
    # Empty for a method's own network, which serves every classifier of its data set.
    backbone: str
    seed: int
    options: dict[str, Any]
    held_out: int
    train: int | None = None


class TrainingSpec(NetworkSpec):
    # `module:Class` of an `Objective`. It enters the key, but `name` chooses the code.
    objective: str
    recipe: Recipe
    revision: Revision = 0


class ReleasedSpec(NetworkSpec):
    """One of Lee et al.'s. `options` names its file."""


class OwnModelSpec(NetworkSpec):
    # What the model was found to be when the run was planned: see `NetworkRecord`.
    fingerprint: str
    answers: tuple[float, ...]


AnyNetwork = TrainingSpec | ReleasedSpec | OwnModelSpec


class AttackSpec(Spec):
    name: str
    classifier: AnyNetwork
    settings: dict[str, Any]
    splits: Splits
    images: int | None
    revision: Revision = 0


class MethodSpec(Spec):
    # `module:Class` of a `Detector`, so that planning imports no torch. No stored file names it.
    detector: str
    settings: dict[str, Any]
    verifier: TrainingSpec | None = None

    @property
    def encoder(self) -> str | None:
        """The address of its pretrained network, if it has one."""
        return self.settings.get("encoder")


class ScoringSpec(Spec):
    """Some cells of one classifier, with the methods and attacks that they name."""

    group: str
    classifier: AnyNetwork
    splits: Splits
    cells: tuple[Cell, ...]
    methods: dict[str, MethodSpec]
    attacks: dict[str, AttackSpec]
    # The settings of each adaptive attack that a cell names.
    adaptive: dict[str, dict[str, Any]]
    # The keys of the stored measurements that it may overwrite.
    replaces: tuple[str, ...] = ()
    # Whether even the stored passes of its classifier are made again.
    remeasure: bool = False


class RenderSpec(Spec):
    target: str
    # The fields of `run.json`.
    run: dict[str, Any]
    # The methods that the settings name, which the summary shows even if they are ablations.
    methods: tuple[str, ...]
    negatives: tuple[str, ...] = ()
