"""Classifiers, and the plain cross-entropy that trains most of them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodrepro.compute.runtime import as_input, map_batches
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.backbones import build_backbone
from oodrepro.networks.model import BuiltInModel
from oodrepro.training.objective import Examples, Objective

_PIXELS_FOR_COLOUR_STATISTICS = 5000 * 32 * 32


def colour_sample(train: Examples) -> Tensor:
    return as_input(train.images[: _PIXELS_FOR_COLOUR_STATISTICS // train.images.shape[2:].numel()])


def accuracy(network: nn.Module, examples: Examples, device: torch.device) -> float:
    predicted = map_batches(network, device, examples.images).argmax(1)
    return 100 * (predicted == examples.targets).double().mean().item()


class Classifier(Objective, BuiltInModel):
    """A backbone trained by cross-entropy. Subclasses change the head or the loss."""

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.backbone = build_backbone(spec.backbone, classes, spec.recipe.width)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(self(images), targets)

    def before_training(self, train: Examples) -> None:
        self.backbone.normalise.fit(colour_sample(train))

    def assess(self, held_out: Examples) -> dict[str, float]:
        return {"accuracy": accuracy(self, held_out, self.device)}
