"""The largest logit (Hendrycks et al., 2022)."""

from torch import Tensor

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Tensors


class MaximumLogit(TensorDetector):
    """score = max_y f(x)_y"""

    def formula(self, tensors: Tensors) -> Tensor:
        return tensors.logits.amax(1)
