"""Local intrinsic dimensionality (Ma et al., 2018)."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.detectors.tuning import TensorRegression
from oodrepro.training.objective import Examples

_TINY = 1e-12


def intrinsic_dimension(
    points: Tensor, references: Tensor, neighbours: int, skipped: int = 0
) -> Tensor:
    """The maximum-likelihood estimate -1 / mean_i log(r_i / r_k) over the k nearest references."""
    distances = torch.cdist(points.double(), references.double())
    nearest = distances.topk(skipped + neighbours, largest=False).values[:, skipped:]
    nearest = nearest.clamp_min(_TINY)
    return 1 / (nearest[:, -1:] / nearest).log().mean(1).clamp_min(_TINY)


class Lid(TensorRegression):
    """The estimate at each layer. The references are training images, the same for every batch."""

    setting_name = "neighbours"
    layers: Learned[list[Tensor]]

    def __init__(self, probe: Probe, references: int, neighbours: Sequence[int]) -> None:
        super().__init__(probe, neighbours)
        self.references = references

    def fit(self, train: Examples, held_out: Examples) -> Self:
        if len(train.images) < self.references:
            raise UserError(
                f"LID needs {self.references} training images and has {len(train.images)}. "
                "Lower lid.references."
            )
        stages = self.probe.tensors(train.images[: self.references]).stage_means
        self.layers = [means.clone() for means in stages]
        return self

    def features_of(self, tensors: Tensors, setting: float) -> Tensor:
        pairs = zip(tensors.stage_means, self.layers, strict=True)
        return torch.stack([intrinsic_dimension(*pair, int(setting)) for pair in pairs], dim=1)
