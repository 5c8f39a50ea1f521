"""DVN with a class-conditional Glow in place of its VAE."""

import math

import torch
from torch import Tensor

from oodrepro.compute.runtime import as_input
from oodrepro.config.dvn import GlowNetwork
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.backbone import scaled
from oodrepro.networks.glow import Glow
from oodrepro.training.likelihood import LikelihoodVerifier
from oodrepro.training.objective import Examples

_HIDDEN = 512
_IMAGES_FOR_INITIALISATION = 256


class GlowVerifier(LikelihoodVerifier):
    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        options = GlowNetwork(**spec.options)
        self.flow = Glow(classes, options.levels, options.depth, scaled(_HIDDEN, spec.recipe.width))

    def _dequantise(self, images: Tensor) -> Tensor:
        """Spread each grey level over its bin. In scoring, every image gets the same draw."""
        if self.training:
            noise = torch.rand_like(images)
        else:
            generator = torch.Generator().manual_seed(self.spec.seed)
            noise = torch.rand(images.shape[1:], generator=generator).to(images.device)
        return (255 * images + noise) / 256 - 0.5

    def before_training(self, train: Examples) -> None:
        images, labels = (part[:_IMAGES_FOR_INITIALISATION].to(self.device) for part in train)
        self.flow.initialise(self._dequantise(as_input(images)), labels)

    def log_probability(self, images: Tensor, labels: Tensor) -> Tensor:
        density = self.flow.log_density(self._dequantise(images), labels)
        # Far from the data a flow can overflow, and that means a density of zero.
        if not self.training:
            density = density.masked_fill(density.isnan(), -math.inf)
        return density - images[0].numel() * math.log(256)
