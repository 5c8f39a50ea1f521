"""Multiple semantic label representations (Shalev et al., 2018).

That this is the score in the Dirichlet paper's tables is our reading, and unconfirmed.
"""

from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.measurements import Scores
from oodrepro.networks.heads import SemanticHead


class SemanticNorm(Detector):
    """score = the sum of the squared norms of the predicted word vectors."""

    def score(self, images: Tensor) -> Scores:
        head = self.probe.model.head
        assert isinstance(head, SemanticHead)
        features = self.probe.outputs(images).features[-1]
        return as_scores(map_batches(head.squared_norm, self.probe.device, features))
