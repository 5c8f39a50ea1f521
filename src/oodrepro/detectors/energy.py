"""The energy score (Liu et al., 2020)."""

from torch import Tensor

from oodrepro.detectors.base import OutputDetector
from oodrepro.detectors.probe import Outputs


class Energy(OutputDetector):
    """score = log sum_y exp f(x)_y"""

    def of_outputs(self, outputs: Outputs) -> Tensor:
        return outputs.logits.double().logsumexp(1)
