"""Mahalanobis distance at several layers (Lee et al., 2018), which the DVN paper calls SUF."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from weakref import ref

import torch
from torch import Tensor

from oodrepro.detectors.probe import Probe
from oodrepro.detectors.state import Learned
from oodrepro.detectors.stepping import map_with_signs
from oodrepro.detectors.tuning import RegressionDetector
from oodrepro.networks.backbone import pool
from oodrepro.training.objective import Examples

# Directions with less than this share of the largest variance hold only float32 rounding.
_RANK_TOLERANCE = 1e-10


@dataclass(eq=False)
class TiedGaussians:
    """One mean per class, and one covariance for all, inverted on the directions that vary."""

    # Whitened already.
    means: Tensor
    whitening: Tensor

    @classmethod
    def fitted(cls, features: Tensor, labels: Tensor, ridge: float = 0) -> Self:
        features = features.double()
        present, index = labels.unique(return_inverse=True)
        means = torch.stack([features[labels == label].mean(0) for label in present])
        # In place, since each copy of a large set's features counts.
        centred = means[index].neg_().add_(features)
        variances, directions = torch.linalg.eigh(centred.T @ centred / len(features))
        variances += ridge
        varies = variances > _RANK_TOLERANCE * variances.max()
        whitening = directions[:, varies] / variances[varies].sqrt()
        return cls(means @ whitening, whitening)

    def confidence(self, features: Tensor) -> Tensor:
        """Minus half the squared distance to the nearest class."""
        self.means, self.whitening = (t.to(features.device) for t in (self.means, self.whitening))
        white = features.double() @ self.whitening
        nearest = torch.cdist(white.detach(), self.means).argmin(1)
        confidence: Tensor = -(white - self.means[nearest]).square().sum(1) / 2
        return confidence


class Mahalanobis(RegressionDetector):
    """Each layer's confidence, after a sign step of its own that raises that confidence."""

    setting_name = "step"
    layers: Learned[list[TiedGaussians]]

    def __init__(self, probe: Probe, steps: Sequence[float]) -> None:
        super().__init__(probe, steps)

    def fit(self, train: Examples, held_out: Examples) -> Self:
        stages = self.probe.tensors(train.images).stage_means
        self.layers = [TiedGaussians.fitted(features, train.targets) for features in stages]
        return self

    def features(self, images: Tensor, setting: float) -> Tensor:
        device, model = self.probe.device, self.probe.model
        if setting == 0:
            pairs = zip(self.layers, self.probe.tensors(images).stage_means, strict=True)
            return torch.stack([layer.confidence(f.to(device)) for layer, f in pairs], dim=1)

        def stepped(batch: Tensor, signs: Tensor) -> Tensor:
            confidences = [
                layer.confidence(model.stage_features(batch + setting * signs[:, i], i))
                for i, layer in enumerate(self.layers)
            ]
            return torch.stack(confidences, dim=1)

        return map_with_signs(self.probe, stepped, images, (ref(self), "signs"), self._signs)

    @torch.enable_grad()
    def _signs(self, images: Tensor) -> Tensor:
        """Images x layers x pixels, from one forward pass."""
        images = images.detach().requires_grad_()
        gradients = [
            torch.autograd.grad(layer.confidence(pool(output)).sum(), images, retain_graph=True)[0]
            for layer, output in zip(self.layers, self.probe.model.stages(images), strict=True)
        ]
        return torch.stack(gradients, dim=1).sign().to(torch.int8)
