"""The Dirichlet distribution, in forms that stay accurate for concentrations up to e^160.

The textbook formulas subtract terms of size alpha log alpha, and lose every digit beyond about
e^30 even in float64. Here those terms are cancelled on paper first.
"""

import math

import torch
from torch import Tensor

from oodrepro.config.dirichlet import CopyGradient
from oodrepro.networks.heads import is_class

# Beyond this, the asymptotic series below are more accurate than the direct forms.
_LARGE = 1e4


def _log_gamma_remainder(alpha: Tensor) -> Tensor:
    """lgamma(a) - a digamma(a) + a, which grows only like log(a)."""
    small, large = alpha.clamp_max(_LARGE), alpha.clamp_min(_LARGE)
    direct = small.lgamma() - small * small.digamma() + small
    series = (math.log(2 * math.pi) + 1 - large.log()) / 2 + 1 / (6 * large)
    return torch.where(alpha < _LARGE, direct, series)


def entropy(alpha: Tensor) -> Tensor:
    """Eq. 8."""
    total = alpha.sum(1)
    return (
        (_log_gamma_remainder(alpha) + alpha.digamma()).sum(1)
        - _log_gamma_remainder(total)
        - alpha.shape[1] * total.digamma()
    )


def expected_surprise(alpha: Tensor, labels: Tensor) -> Tensor:
    """digamma(alpha_0) - digamma(alpha_y), which is E[-log z_y]: minus the first term of Eq. 4."""
    is_own = is_class(labels, alpha.shape[1])
    own, rest = alpha.where(is_own, 0).sum(1), alpha.where(~is_own, 0).sum(1)
    small, large = own.clamp_max(_LARGE), own.clamp_min(_LARGE)
    difference = (small + rest).digamma() - small.digamma()
    # The difference would round to zero, and the input step takes its logarithm.
    direct = torch.where(rest < 1e-8 * small, rest * small.polygamma(1), difference)
    series = (rest / large).log1p() + rest / (large + rest) / (2 * large)
    return torch.where(own < _LARGE, direct, series)


def divergence_from_uniform(alpha: Tensor) -> Tensor:
    """KL(Dir(alpha) || Dir(1, ..., 1))."""
    return -entropy(alpha) - math.lgamma(alpha.shape[1])


def divergence_from_preserving(alpha: Tensor, kept: Tensor, gradient: CopyGradient) -> Tensor:
    """KL from the prior of ones into which the concentration of class `kept` is copied."""
    is_kept = is_class(kept, alpha.shape[1])
    copy = (alpha if gradient == "both" else alpha.detach()).where(is_kept, 0).sum(1, keepdim=True)
    if gradient == "none":
        alpha = copy.where(is_kept, alpha)
    log_beta = -(copy + torch.arange(alpha.shape[1] - 1, device=alpha.device)).log().sum(1)
    return log_beta - entropy(alpha) + (copy[:, 0] - 1) * expected_surprise(alpha, kept)
