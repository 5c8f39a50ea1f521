"""Maximum softmax probability (Hendrycks and Gimpel, 2017)."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.detectors.base import OutputDetector
from oodrepro.detectors.probe import Outputs, top_log_odds


def log_top_probability(logits: Tensor) -> Tensor:
    """Goes through the odds, because a confident softmax rounds to exactly 1."""
    return logsigmoid(top_log_odds(logits.double()))


class MaximumSoftmax(OutputDetector):
    """score = log max_y softmax(f(x))_y"""

    def of_outputs(self, outputs: Outputs) -> Tensor:
        return log_top_probability(outputs.logits)
