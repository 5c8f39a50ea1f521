"""Relative Mahalanobis distance (Ren et al., 2021)."""

from typing import Self

import torch
from torch import Tensor

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.mahalanobis import TiedGaussians
from oodrepro.detectors.probe import Tensors
from oodrepro.detectors.state import Learned
from oodrepro.training.objective import Examples


class RelativeMahalanobis(TensorDetector):
    """score = (d_0 - min_y d_y) / 2

    d_y is the squared distance of the last hidden layer from class y, and d_0 that from one
    Gaussian over all classes.
    """

    classes: Learned[TiedGaussians]
    background: Learned[TiedGaussians]

    def fit(self, train: Examples, held_out: Examples) -> Self:
        hidden = self.probe.tensors(train.images).hidden
        # With so few images, the directions that tell the classes apart would be dropped as still.
        few = len(hidden) - len(train.targets.unique()) < hidden.shape[1]
        ridge = hidden.var(0).mean().item() if few else 0
        self.classes = TiedGaussians.fitted(hidden, train.targets, ridge)
        self.background = TiedGaussians.fitted(hidden, torch.zeros_like(train.targets), ridge)
        return self

    def formula(self, tensors: Tensors) -> Tensor:
        hidden = tensors.hidden.to(self.probe.device)
        return self.classes.confidence(hidden) - self.background.confidence(hidden)
