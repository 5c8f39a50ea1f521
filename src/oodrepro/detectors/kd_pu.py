"""Kernel density and predictive uncertainty (Feinman et al., 2017).

That DVN's "PU" is the top probability is our reading, and unconfirmed.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from oodrepro.compute.runtime import joined
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.detectors.tuning import TensorRegression
from oodrepro.training.objective import Examples

_POINTS_AT_ONCE = 1000


def log_kernel_density(points: Tensor, references: Tensor, bandwidth: float) -> Tensor:
    """log mean_i exp(-|x - x_i|^2 / (2 bandwidth^2)), without the Gaussian's normaliser."""
    parts = (
        (-(torch.cdist(part, references) / bandwidth).square() / 2).logsumexp(1)
        for part in points.split(_POINTS_AT_ONCE)
    )
    return joined(parts) - math.log(len(references))


class KernelDensity(TensorRegression):
    """The density of the last hidden layer in the predicted class, and the top probability.

    That probability stands for the paper's dropout variance: these backbones have no dropout.
    """

    setting_name = "bandwidth"
    hidden: Learned[Tensor]
    labels: Learned[Tensor]
    median_distance: Learned[float]

    def __init__(self, probe: Probe, bandwidths: Sequence[float]) -> None:
        super().__init__(probe, bandwidths)

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.hidden = self.probe.tensors(train.images).hidden.double()
        self.labels = train.targets
        vars(self).pop("_by_class", None)
        distances = [
            torch.pdist(self.hidden[self.labels == label][:_POINTS_AT_ONCE])
            for label in self.labels.unique()
        ]
        self.median_distance = torch.cat(distances).median().item()
        return self

    def density(self, points: Tensor, references: Tensor, setting: float) -> Tensor:
        return log_kernel_density(points, references, setting * self.median_distance)

    @cached_property
    def _by_class(self) -> list[Tensor]:
        """A class without training images takes all."""
        members = self.labels == torch.arange(self.probe.classes)[:, None]
        return [self.hidden[rows] if rows.any() else self.hidden for rows in members]

    def features_of(self, tensors: Tensors, setting: float) -> Tensor:
        points, labels = tensors.hidden.double(), tensors.labels
        if torch.compiler.is_exporting():
            # A graph cannot choose its references by the label, so it tries every class's.
            each = [self.density(points, references, setting) for references in self._by_class]
            density = torch.stack(each, 1).gather(1, labels[:, None])[:, 0]
        else:
            density = points.new_empty(len(points))
            for label in labels.unique():
                members = labels == label
                density[members] = self.density(points[members], self._by_class[label], setting)
        return torch.stack([density, tensors.logits.double().softmax(1).amax(1)], dim=1)
