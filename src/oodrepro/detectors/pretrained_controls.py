"""Two usual scores on the pretrained verifier's features, which show what the encoder gives."""

from typing import Self

import torch
from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import as_scores
from oodrepro.detectors.encoded import OnEncoder
from oodrepro.detectors.mahalanobis import TiedGaussians
from oodrepro.detectors.state import Learned
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# Sun et al. take the 50th neighbour among 50,000 images.
_IMAGES_FOR_A_NEIGHBOUR = 1000


class EncoderMahalanobis(OnEncoder):
    """score = minus half the squared Mahalanobis distance from the nearest class"""

    classes: Learned[TiedGaussians]

    def fit(self, train: Examples, held_out: Examples) -> Self:
        images, labels = self.chosen(train)[1]
        self.classes = TiedGaussians.fitted(self.features(images), labels)
        return self

    def score(self, images: Tensor) -> Scores:
        return as_scores(self.classes.confidence(self.features(images)))


class EncoderNeighbours(OnEncoder):
    """score = minus the distance from the k-th nearest training image, of any class"""

    references: Learned[Tensor]

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.references = self.features(self.chosen(train)[1].images)
        return self

    def score(self, images: Tensor) -> Scores:
        references = self.references.double()
        rank = max(1, len(references) // _IMAGES_FOR_A_NEIGHBOUR)

        def distance(points: Tensor) -> Tensor:
            return torch.cdist(points.double(), references).kthvalue(rank).values

        return as_scores(-map_batches(distance, references.device, self.features(images)))
