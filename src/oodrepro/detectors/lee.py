"""The four tuned baselines as Lee et al. (2018) run them, for DVN's Tables 2 and 3.

Read from their repository, pokaxpoka/deep_Mahalanobis_detector. They validate on the first tenth of
the triples, and we on the triples of the validation images.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.linear_model import LogisticRegressionCV
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.detectors.base import BatchDependent
from oodrepro.detectors.kd_pu import KernelDensity, log_kernel_density
from oodrepro.detectors.lid import Lid, intrinsic_dimension
from oodrepro.detectors.mahalanobis import Mahalanobis
from oodrepro.detectors.odin import Odin
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import Merit, Regression, RegressionDetector
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

_FOLDS = 3


class LeeOdin(Odin):
    """The plain softmax is not in the grid, and TNR alone decides."""

    def grid(self) -> list[tuple[float, float]]:
        return [pair for pair in super().grid() if pair != (1, 0)] or super().grid()

    def rank(self, found: Merit) -> tuple[float, ...]:
        return (found.tnr,)


class LeeRegression(RegressionDetector):
    """A cross-validated penalty on raw features. TNR chooses on OOD sets, and AUROC on attacks."""

    def regress(self, features: Scores, is_positive: Any) -> Regression:
        if (fewest := min(is_positive.sum(), (~is_positive).sum())) < _FOLDS:
            raise UserError(
                f"Lee et al.'s regression needs {_FOLDS} images of each kind, and has {fewest}. "
                "Raise splits.validation."
            )
        # On raw features the solver often stops at its limit of iterations, as it did for them.
        with warnings.catch_warnings(action="ignore"):
            found = LogisticRegressionCV(cv=_FOLDS, scoring="accuracy").fit(features, is_positive)
        width = features.shape[1]
        return Regression(np.zeros(width), np.ones(width), found.coef_, found.intercept_)

    def rank(self, found: Merit, on_an_attack: bool) -> tuple[float, ...]:
        return (found.auroc if on_an_attack else found.tnr,)


class LeeMahalanobis(LeeRegression, Mahalanobis):
    def __init__(self, probe: Probe, steps: Sequence[float]) -> None:
        """They try no step, and then the largest first, which decides between equals."""
        super().__init__(probe, sorted(steps, key=lambda step: (step != 0, -step)))


class LeeKernelDensity(LeeRegression, KernelDensity):
    def density(self, points: Tensor, references: Tensor, setting: float) -> Tensor:
        """The mean of exp(-d^2 / sigma^2), with no logarithm."""
        return log_kernel_density(points, references, setting / math.sqrt(2)).exp()


class LeeLid(LeeRegression, Lid, BatchDependent):
    """The references are the clean images of the query's own batch, less the nearest of them.

    So an attacked image is judged beside its own original, which no deployed detector has.
    """

    # Gives the clean images that a set stands beside, row by row. By default, the set itself.
    originals_of: Callable[[Tensor], Tensor] | None = None

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.layers = []
        return self

    def features(self, images: Tensor, setting: float) -> Tensor:
        clean = self.originals_of(images) if self.originals_of else images
        size = min(self.references, len(clean))
        neighbours = min(int(setting), size - 1)

        def layer(points: Tensor, references: Tensor) -> Tensor:
            # A last batch that is short takes the last whole batch of references.
            starts = (min(i, len(clean) - size) for i in range(0, len(points), size))
            return torch.cat(
                [
                    intrinsic_dimension(part, references[start : start + size], neighbours, 1)
                    for part, start in zip(points.split(size), starts, strict=True)
                ]
            )

        features = (self.probe.tensors(each).stage_means for each in (images, clean))
        return torch.stack([layer(*pair) for pair in zip(*features, strict=True)], dim=1)
