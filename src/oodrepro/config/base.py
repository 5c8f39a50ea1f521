"""The building blocks of the settings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)


def _folder(value: object) -> Path:
    """YAML reads 2027_01 as the number 202701, and nothing as null."""
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("name a folder, in quotes if the name could be read as a number")
    return Path(value).expanduser()


Folder = Annotated[Path, BeforeValidator(_folder)]
Share = Annotated[float, Field(gt=0, lt=1)]
Chance = Annotated[float, Field(gt=0, le=1)]
Width = Annotated[float, Field(gt=0, le=8)]
PixelStep = Annotated[float, Field(ge=0, le=1)]
ImageCount = Annotated[int, Field(ge=20)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Recipe(Section):
    """How large a network is, and how it is trained."""

    # Multiplies every layer's channels. 1 is the published size.
    width: Width = 1.0
    # The last epoch's weights are used.
    epochs: PositiveInt
    batch_size: Annotated[int, Field(ge=2)] = 128
    # `sgd` and `nesterov` have a momentum of 0.9.
    optimiser: Literal["sgd", "nesterov", "adam"] = "nesterov"
    learning_rate: PositiveFloat = 0.1
    # `one_cycle` rises linearly for a fifth of the run, and then falls to zero.
    schedule: Literal["steps", "one_cycle"] = "steps"
    # Shares of the run after which `steps` divides the rate by `divisor`.
    milestones: tuple[Share, ...] = ()
    divisor: PositiveFloat = 10
    # Of every parameter.
    weight_decay: NonNegativeFloat = 0
    clip_norm: PositiveFloat | None = None
    # In pixels: random crops of an image padded with zeros.
    shift: Annotated[int, Field(ge=0, le=16)] = 0
    # Digits are never mirrored.
    flip: bool = False
    # The side of Cutout's square, and the share of the images that get one.
    cutout: NonNegativeInt = 0
    # Left out of keys and records while it is 1, as in the files that were stored without it.
    cutout_share: Annotated[Chance, Field(exclude_if=lambda share: share == 1)] = 1


def adam(epochs: int, learning_rate: float = 1e-3, **others: float) -> Recipe:
    return Recipe.model_validate(
        {"optimiser": "adam", "schedule": "one_cycle"}
        | {"epochs": epochs, "learning_rate": learning_rate, **others}
    )


class Splits(Section):
    """How many images serve each purpose. `None` means all that are left."""

    # Training images that no network trains on. They set thresholds.
    held_out: ImageCount = 2500
    train: ImageCount | None = None
    # The first images of each test set. They tune the baselines, and no method is tested on them.
    validation: ImageCount = 1000
    # A fixed sample of the rest.
    test: ImageCount | None = None


class Caps(Section):
    """Upper limits on the images and the classifiers of one in-distribution set.

    As in `caps: {svhn: {test: 500}}`. `null` lifts a preset's limit.
    """

    train: ImageCount | None = None
    validation: ImageCount | None = None
    test: ImageCount | None = None
    attacked: ImageCount | None = None
    # DeepFool alone costs in proportion to the number of classes.
    deepfool: ImageCount | None = None
    # The training images whose features the pretrained verifier stores.
    remembered: ImageCount | None = None
    # Of each classifier that is trained on it. `uncapped` does not lift these two limits.
    width: Width | None = None
    epochs: PositiveInt | None = None
