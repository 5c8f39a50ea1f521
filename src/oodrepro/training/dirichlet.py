"""The variational Dirichlet loss (Eqs. 4-5)."""

import torch
from torch import Tensor

from oodrepro.config.dirichlet import DirichletLoss
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.dirichlet import (
    divergence_from_preserving,
    divergence_from_uniform,
    expected_surprise,
)
from oodrepro.networks.heads import dropout_head, is_class
from oodrepro.training.classification import Classifier


def divergence_from_prior(alpha: Tensor, labels: Tensor, options: DirichletLoss) -> Tensor:
    match options.prior:
        case "ground_truth":
            return divergence_from_preserving(alpha, labels, options.copy_gradient)
        case "prediction":
            return divergence_from_preserving(alpha, alpha.argmax(1), options.copy_gradient)
        case "uniform":
            return divergence_from_uniform(alpha)
        case "released":
            return divergence_from_uniform(alpha.where(~is_class(labels, alpha.shape[1]), 1))
        case "none":
            return torch.zeros_like(alpha[:, 0])


def dirichlet_loss(logits: Tensor, labels: Tensor, options: DirichletLoss) -> Tensor:
    """Minus the evidence lower bound of each image, with alpha = exp(logits), in float64."""
    alpha = logits.double().exp()
    return expected_surprise(alpha, labels) + options.eta * divergence_from_prior(
        alpha, labels, options
    )


class DirichletClassifier(Classifier):
    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        options = dict(spec.options)
        dropout = options.pop("dropout", None)
        self.options = DirichletLoss(**options)
        # The first author's code gives VGG13, and only VGG13, hidden layers with dropout.
        if dropout and spec.backbone == "vgg13":
            self.backbone.head = dropout_head(
                self.backbone.features, classes, spec.recipe.width, dropout
            )

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        return dirichlet_loss(self(images), targets, self.options).mean()
