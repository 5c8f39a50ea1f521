"""Deep nearest neighbours (Sun et al., 2022)."""

from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from oodrepro.compute.runtime import map_batches
from oodrepro.core.errors import UserError
from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.training.objective import Examples


def _directions(tensors: Tensors) -> Tensor:
    return normalize(tensors.hidden.double())


class NearestNeighbours(TensorDetector):
    """score = minus the distance to the k-th nearest training image

    Distances are between last hidden layers, scaled to unit length.
    """

    references: Learned[Tensor]

    def __init__(self, probe: Probe, neighbours: int) -> None:
        self.probe = probe
        self.neighbours = neighbours

    def fit(self, train: Examples, held_out: Examples) -> Self:
        if len(train.images) < self.neighbours:
            raise UserError(
                f"KNN needs {self.neighbours} training images and has {len(train.images)}. "
                "Lower knn.neighbours."
            )
        self.references = _directions(self.probe.tensors(train.images))
        return self

    def formula(self, tensors: Tensors) -> Tensor:
        self.references = self.references.to(self.probe.device)

        def distance(points: Tensor) -> Tensor:
            distances = torch.cdist(points, self.references)
            return distances.topk(self.neighbours, largest=False).values[:, -1]

        return -map_batches(distance, self.probe.device, _directions(tensors))
