"""How rare a value is among in-distribution images. Low values are the rare ones."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.measurements import Scores

# In deviations of the reference values.
_BANDWIDTH = 0.1


class LowerTail:
    """The share of the reference values below a value, smoothed with a logistic kernel.

    Unlike a count, it has a gradient, and it still ranks the values beyond every reference.
    """

    def __init__(self, reference: Tensor) -> None:
        self.reference = reference
        self.scale = _BANDWIDTH * reference.std(correction=0).clamp(min=torch.finfo().eps)

    def log_share(self, values: Tensor) -> Tensor:
        below = logsigmoid((values[:, None] - self.reference) / self.scale)
        return below.logsumexp(1) - math.log(len(self.reference))


def conformal_p_values(reference: Scores, scores: Scores) -> Scores:
    """A fresh score from the reference's distribution gets p <= a with probability at most a."""
    at_or_below = np.searchsorted(np.sort(reference), scores, side="right")
    return (1 + at_or_below) / (1 + len(reference))
