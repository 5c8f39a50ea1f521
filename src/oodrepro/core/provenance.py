"""How a stored file was made. Settings stay plain mappings, so old files outlive new keys."""

from operator import not_
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from oodrepro.core.storage import digest

# The `name` of a user's classifier among the networks.
OWN = "own"


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Environment(Record):
    device: str
    precision: str
    threads: int
    versions: dict[str, str]


class DataRecord(Record):
    """One split of one image set, before any sample is drawn from it."""

    name: str
    split: str
    count: int
    fingerprint: str


class NetworkRecord(Record):
    name: str
    backbone: str
    seed: int
    classes: int
    recipe: dict[str, Any]
    options: dict[str, Any]
    data: DataRecord
    trained_on: int
    fingerprint: str
    loss_curve: list[float]
    # Measured on the held-out slice, such as `accuracy` or `bits_per_dimension`.
    held_out: dict[str, float]
    seconds: float
    environment: Environment
    # A user's classifier's logits on the test cards, which show other code around the same weights.
    answers: tuple[float, ...] = Field(default=(), exclude_if=not_)

    @property
    def settings(self) -> dict[str, Any]:
        """How it was made, but not which file it was read from."""
        files = ("model", "source", "sha256")
        options = {key: value for key, value in self.options.items() if key not in files}
        return options | {"recipe": self.recipe}

    @property
    def is_own(self) -> bool:
        """Whether it is a user's classifier, which was trained elsewhere."""
        return self.name == OWN

    @property
    def is_released(self) -> bool:
        """Whether it is one of Lee et al.'s, with the file's name and hash in `options`."""
        return "checkpoint" in self.options


class AttackRecord(Record):
    name: str
    settings: dict[str, Any]
    fingerprint: str
    # `attacked`, `success_rate`, `success_rate_8bit`, `mean_l2` and `mean_linf`, on test images.
    results: dict[str, float]
    seconds: float
    environment: Environment


class Provenance(Record):
    """Everything that a measurement depends on."""

    settings: dict[str, Any]
    splits: dict[str, Any]
    classifier: NetworkRecord
    verifier: NetworkRecord | None = None
    data: list[DataRecord]
    attack: AttackRecord | None = None
    tuning_attack: AttackRecord | None = None
    tuning_data: DataRecord | None = Field(default=None, exclude_if=not_)
    # Of our own code, as in `methods/revisions.py`.
    revisions: dict[str, int] = Field(default_factory=dict, exclude_if=not_)

    @property
    def key(self) -> str:
        """Equal keys mean equal settings, weights and data."""
        parts = ("classifier", "verifier", "attack", "tuning_attack")
        return digest(self.model_dump(mode="json", exclude={part: {"seconds"} for part in parts}))

    @property
    def networks(self) -> list[NetworkRecord]:
        return [network for network in (self.classifier, self.verifier) if network]

    @property
    def attacks(self) -> list[AttackRecord]:
        return [attack for attack in (self.attack, self.tuning_attack) if attack]
