"""How rare a value is among in-distribution images. Low values are the rare ones."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.measurements import Scores

# In deviations of the reference values.
_BANDWIDTH = 0.1
_AT_ONCE = 500


class LowerTail:
    """The share of the reference values below a value, smoothed with a logistic kernel.

    Unlike a count, it has a gradient, and it still ranks the values beyond every reference.
    """

    def __init__(self, reference: Tensor) -> None:
        self.reference = reference
        self.scale = _BANDWIDTH * reference.std(correction=0).clamp(min=torch.finfo().eps)

    def log_share(self, values: Tensor) -> Tensor:
        reference, scale = self.reference.to(values.device), float(self.scale)
        parts = (logsigmoid((part[:, None] - reference) / scale) for part in values.split(_AT_ONCE))
        return torch.cat([below.logsumexp(1) for below in parts]) - math.log(len(reference))


def conformal_threshold(reference: Scores, keep: float) -> float:
    """The lowest score whose p-value is above 1 - `keep`. Too few references reject nothing."""
    rank = int(round((1 - keep) * (1 + len(reference)), 9))
    return float(np.sort(reference)[rank - 1]) if rank else -math.inf


def conformal_p_values(reference: Scores, scores: Scores) -> Scores:
    """A fresh score from the reference's distribution gets p <= a with probability at most a."""
    at_or_below = np.searchsorted(np.sort(reference), scores, side="right")
    return (1 + at_or_below) / (1 + len(reference))
