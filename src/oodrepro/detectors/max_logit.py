"""The largest logit (Hendrycks et al., 2022)."""

from torch import Tensor

from oodrepro.detectors.base import OutputDetector
from oodrepro.detectors.probe import Outputs


class MaximumLogit(OutputDetector):
    """score = max_y f(x)_y"""

    def of_outputs(self, outputs: Outputs) -> Tensor:
        return outputs.logits.amax(1)
