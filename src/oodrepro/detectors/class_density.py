"""One Gaussian for each class, all with the same covariance."""

from dataclasses import dataclass

import torch
from torch import Tensor

_LEAST_RIDGE = 1e-4
# A feature that never varied in training would otherwise outweigh all the rest.
_LEAST_DEVIATION = 1e-4


def whitening_of(centred: Tensor, ridge: float) -> Tensor:
    """W such that W W' is the inverse of the covariance plus the ridge."""
    images, features = centred.shape
    if images >= features:
        variances, directions = torch.linalg.eigh(centred.T @ centred / images)
        whitening: Tensor = directions / (variances + ridge).sqrt()
        return whitening
    # Outside the images' span only the ridge is left. For a wide model this saves minutes.
    _, lengths, span = torch.linalg.svd(centred, full_matrices=False)
    whitening = span.T * ((lengths.square() / images + ridge).rsqrt() - ridge**-0.5) @ span
    whitening.diagonal().add_(ridge**-0.5)
    return whitening


@dataclass(eq=False)
class ClassDensity:
    means: Tensor
    whitening: Tensor

    @classmethod
    def fitted(cls, features: Tensor, labels: Tensor, classes: int) -> "ClassDensity":
        """A class without images takes the mean of all."""
        features = features.double()
        means = features.mean(0).repeat(classes, 1)
        for label in labels.unique():
            means[label] = features[labels == label].mean(0)
        centred = features - means[labels]
        deviations = centred.std(0) + _LEAST_DEVIATION
        centred /= deviations
        # The fewer images there are for each feature, the less their correlations can be trusted.
        ridge = max(_LEAST_RIDGE, min(1, features.shape[1] / len(features)) ** 3)
        whitening = whitening_of(centred, ridge) / deviations[:, None]
        return cls(means.float(), whitening.float())

    def closeness(self, features: Tensor, labels: Tensor) -> Tensor:
        """Minus the log of the squared Mahalanobis distance from each label's mean."""
        self.means, self.whitening = (t.to(features.device) for t in (self.means, self.whitening))
        distance = ((features - self.means[labels]) @ self.whitening).square().sum(1)
        return -distance.clamp(min=torch.finfo().tiny).log()
