"""The two encoders of the feature verifier. They never see the classifier under test."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from oodrepro.compute.runtime import as_input, each_batch
from oodrepro.compute.stored import stored
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.encoder import FeatureEncoder, shrunk
from oodrepro.training.classification import accuracy, colour_sample
from oodrepro.training.objective import Examples, Objective


class Encoders(Objective):
    """`plain` sees the images as they are, and `robust` sees them under Gaussian noise.

    Small perturbations that fool one ordinary network often fool another. They seldom carry over
    to one that has learned to ignore noise.
    """

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.plain = FeatureEncoder(classes, spec.recipe.width)
        self.robust = FeatureEncoder(classes, spec.recipe.width)

    def before_training(self, train: Examples) -> None:
        for encoder in (self.plain, self.robust):
            encoder.normalise.fit(colour_sample(train))

    def encode(self, examples: Examples) -> Examples:
        """Large images are shrunk once, and not at every step."""
        if shrunk(first := as_input(examples.images[:1])) is first:
            return examples
        small = stored(each_batch(shrunk, self.device, examples.images))
        return Examples(small, examples.targets)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        deviation = self.spec.options["noise"] * torch.rand_like(images[:, :1, :1, :1])
        noisy = (images + deviation * torch.randn_like(images)).clamp(0, 1)
        return cross_entropy(self.plain(images), targets) + cross_entropy(
            self.robust(noisy), targets
        )

    def assess(self, held_out: Examples) -> dict[str, float]:
        return {
            "accuracy": accuracy(self.plain, held_out, self.device),
            "robust_accuracy": accuracy(self.robust, held_out, self.device),
        }
