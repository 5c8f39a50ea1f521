"""Verifiers that compute log p(x|y) directly, and are trained to raise it."""

import math
from abc import abstractmethod

from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.training.objective import Examples, Objective


class LikelihoodVerifier(Objective):
    @abstractmethod
    def log_probability(self, images: Tensor, labels: Tensor) -> Tensor:
        """In nats, of each image as 8-bit pixels."""

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        """Bits per dimension."""
        return -self.log_probability(images, targets).mean() / (images[0].numel() * math.log(2))

    def assess(self, held_out: Examples) -> dict[str, float]:
        nats = map_batches(self.log_probability, self.device, *held_out).mean().item()
        return {"bits_per_dimension": -nats / (held_out.images[0].numel() * math.log(2))}
