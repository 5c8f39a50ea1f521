"""The energy score (Liu et al., 2020)."""

from torch import Tensor

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Tensors


class Energy(TensorDetector):
    """score = log sum_y exp f(x)_y"""

    def formula(self, tensors: Tensors) -> Tensor:
        return tensors.logits.double().logsumexp(1)
