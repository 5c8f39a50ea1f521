"""Settings of the baselines. Step sizes are in [0, 1] pixel units."""

from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from oodrepro.config.base import Chance, PixelStep, Section, Share

_T = TypeVar("_T")
# The values among which tuning chooses.
Choices = Annotated[tuple[_T, ...], Field(min_length=1)]


class Odin(Section):
    temperatures: Choices[PositiveFloat] = (1, 10, 100, 1000)
    steps: Choices[PixelStep] = (
        *(0, 0.0005, 0.001, 0.0014, 0.002, 0.0024),
        *(0.005, 0.01, 0.05, 0.1, 0.2),
    )


class SteppedAccuracy(Section):
    """The input step under which DVN's Table 4 reports the classifier's error."""

    temperature: PositiveFloat = 1000
    step: PixelStep = 0.0014


class Mahalanobis(Section):
    steps: Choices[PixelStep] = (0, 0.0005, 0.001, 0.0014, 0.002, 0.005, 0.01)


class Lid(Section):
    references: PositiveInt = 100
    neighbours: Choices[Annotated[int, Field(ge=2)]] = tuple(range(10, 100, 10))

    @model_validator(mode="after")
    def _enough_references(self) -> "Lid":
        if max(self.neighbours) > self.references:
            raise ValueError("neighbours must not exceed references")
        return self


class KernelDensity(Section):
    # Multiples of the median distance between training images of one class.
    bandwidths: Choices[PositiveFloat] = (0.05, 0.1, 0.2, 0.5, 1)


class Knn(Section):
    neighbours: PositiveInt = 50


class Vim(Section):
    # Of the last hidden layer's dimensions.
    principal_share: Share = 0.5
    # Takes the mean bias from every logit first, which the paper does not. The guard sets it.
    centred: Annotated[bool, Field(exclude_if=lambda centred: not centred)] = False


class Gram(Section):
    # The highest power. Past 30, a power of a large activation would overflow.
    orders: Annotated[int, Field(ge=1, le=30)] = 10


class McDropout(Section):
    passes: PositiveInt = 100
    dropout: Share = 0.5


class LearnedConfidence(Section):
    budget: PositiveFloat = 0.3
    initial_weight: PositiveFloat = 0.1
    step: PixelStep = 0.00025
    cutout: NonNegativeInt = 16
    cutout_svhn: NonNegativeInt = 20
    cutout_share: Chance = 0.5


class Semantic(Section):
    # One text file per head, in the GloVe or word2vec format. Empty means the shipped table.
    word_vectors: tuple[Path, ...] = ()
