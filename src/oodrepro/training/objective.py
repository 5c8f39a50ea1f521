"""The contract between a network and the training loop."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from oodrepro.config.specs import TrainingSpec


class Examples(NamedTuple):
    """Images, as bytes or as floats in [0, 1], and what a network should make of each."""

    images: Tensor
    targets: Tensor


class Objective(nn.Module, ABC):
    """A network together with its loss. Its state is all that a weights file holds."""

    # Whether a GPU may replay its pass as a graph. Then `loss` must read no value on the host.
    is_replayable = True

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__()
        self.spec = spec
        self.classes = classes

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        """The mean loss of a batch."""

    def before_training(self, train: Examples) -> None:
        """Set whatever is read off the data and not learned."""

    def encode(self, examples: Examples) -> Examples:
        """The examples in the form that `loss` takes."""
        return examples

    def after_step(self, optimiser: torch.optim.Optimizer) -> None:
        """Take any further steps on the batch that `loss` has just seen."""

    def after_training(self, train: Examples) -> None:
        """Fit whatever needs the finished network."""

    @abstractmethod
    def assess(self, held_out: Examples) -> dict[str, float]:
        """Figures that tell a reader how well the network was trained."""
