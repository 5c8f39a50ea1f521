"""Kernel density and predictive uncertainty (Feinman et al., 2017).

That DVN's "PU" is the top probability is our reading, and unconfirmed.
"""

import math
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from oodrepro.compute.runtime import joined
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.state import Learned
from oodrepro.detectors.tuning import RegressionDetector
from oodrepro.training.objective import Examples

_POINTS_AT_ONCE = 1000


def log_kernel_density(points: Tensor, references: Tensor, bandwidth: float) -> Tensor:
    """log mean_i exp(-|x - x_i|^2 / (2 bandwidth^2)), without the Gaussian's normaliser."""
    parts = (
        (-(torch.cdist(part, references) / bandwidth).square() / 2).logsumexp(1)
        for part in points.split(_POINTS_AT_ONCE)
    )
    return joined(parts) - math.log(len(references))


class KernelDensity(RegressionDetector):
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
        self.hidden = self.probe.outputs(train.images).features[-1].double()
        self.labels = train.targets
        distances = [
            torch.pdist(self.hidden[self.labels == label][:_POINTS_AT_ONCE])
            for label in self.labels.unique()
        ]
        self.median_distance = torch.cat(distances).median().item()
        return self

    def density(self, points: Tensor, references: Tensor, setting: float) -> Tensor:
        return log_kernel_density(points, references, setting * self.median_distance)

    def features(self, images: Tensor, setting: float) -> Tensor:
        outputs = self.probe.outputs(images)
        confidence, predicted = outputs.logits.double().softmax(1).max(1)
        density = torch.empty_like(confidence)
        for label in predicted.unique():
            members = self.labels == label
            density[predicted == label] = self.density(
                outputs.features[-1][predicted == label].double(),
                self.hidden[members] if members.any() else self.hidden,
                setting,
            )
        return torch.stack([density, confidence], dim=1)
