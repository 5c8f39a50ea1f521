"""Maximum softmax probability (Hendrycks and Gimpel, 2017)."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Tensors
from oodrepro.detectors.summaries import top_log_odds


def log_top_probability(logits: Tensor) -> Tensor:
    """Goes through the odds, because a confident softmax rounds to exactly 1."""
    return logsigmoid(top_log_odds(logits.double()))


class MaximumSoftmax(TensorDetector):
    """score = log max_y softmax(f(x))_y"""

    def formula(self, tensors: Tensors) -> Tensor:
        return log_top_probability(tensors.logits)
