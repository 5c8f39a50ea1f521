"""Multiple semantic label representations (Shalev et al., 2018).

That this is the score in the Dirichlet paper's tables is our reading, and unconfirmed.
"""

from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Tensors
from oodrepro.networks.heads import SemanticHead


class SemanticNorm(TensorDetector):
    """score = the sum of the squared norms of the predicted word vectors."""

    def formula(self, tensors: Tensors) -> Tensor:
        head = self.probe.model.head
        assert isinstance(head, SemanticHead)
        return map_batches(head.squared_norm, self.probe.device, tensors.hidden)
