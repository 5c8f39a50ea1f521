"""How rare a value is among in-distribution images. Low values are the rare ones."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.compute.runtime import joined
from oodrepro.measurements import Scores

# In deviations of the reference values.
_BANDWIDTH = 0.1
_AT_ONCE = 500


@dataclass(frozen=True, eq=False)
class LowerTail:
    """The share of the reference values below a value, smoothed with a logistic kernel.

    Unlike a count, it has a gradient, and it still ranks the values beyond every reference.
    """

    reference: Tensor

    def log_share(self, values: Tensor) -> Tensor:
        scale = float(_BANDWIDTH * self.reference.std(correction=0).clamp(min=torch.finfo().eps))
        reference = self.reference.to(values.device)
        parts = (logsigmoid((part[:, None] - reference) / scale) for part in values.split(_AT_ONCE))
        return joined(below.logsumexp(1) for below in parts) - math.log(len(reference))


def threshold_rank(keep: float, count: int) -> int:
    """From the bottom, of the lowest reference that is accepted. 0 if too few reject nothing."""
    return int(round((1 - keep) * (1 + count), 9))


def level(keep: float) -> float:
    """The highest p-value that is rejected."""
    return round(1 - keep, 9)


def p_value(at_or_below: Any, references: Any) -> Any:
    """A fresh in-distribution image gets p <= a with probability at most a."""
    return (1 + at_or_below) / (1 + references)


def conformal(reference: Scores, scores: Scores) -> Scores:
    """A score that is not finite gets 0."""
    at_or_below = np.searchsorted(np.sort(reference), scores, side="right")
    return np.where(np.isfinite(scores), p_value(at_or_below, len(reference)), 0.0)
