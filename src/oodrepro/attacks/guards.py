"""Wrappers that keep a classifier's predictions but avoid numerical traps in torchattacks."""

import math

import torch
from torch import Tensor, nn


class NonNegativeLogits(nn.Module):
    """torchattacks' CW floors logits at zero, and finds nothing to attack below that."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)
        return logits - logits.detach().amin(dim=1, keepdim=True)


class Unsaturated(nn.Module):
    """Shifts the labels' logits to even odds, for attacks that use only the gradient's sign.

    The cross-entropy gradient keeps its direction. Without this it underflows for a confident
    classifier, and FGSM returns the clean image.
    """

    def __init__(self, model: nn.Module, labels: Tensor) -> None:
        super().__init__()
        self.model = model
        self.labels = labels[:, None]

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)
        with torch.no_grad():
            others = logits.scatter(1, self.labels, -math.inf).logsumexp(dim=1, keepdim=True)
            shift = others - logits.gather(1, self.labels)
        return logits.scatter_add(1, self.labels, shift)
