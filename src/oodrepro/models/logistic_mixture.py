"""A discretised mixture of logistics over a pixel's three colours (Salimans et al., 2017)."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

# A weight, three means, three log scales, and three couplings between colours.
PARAMETERS_PER_COMPONENT = 10

_HALF_BIN = 1 / 255
_SMALLEST_LOG_SCALE = -7
# Neighbouring pixels differ by about a tenth of the range, so training starts there.
_FIRST_LOG_SCALE = -2


def log_probability(x: Tensor, parameters: Tensor) -> Tensor:
    """log P of each pixel, for `x` in [-1, 1]. The two end bins take the tails."""
    grouped = parameters.contiguous().unflatten(1, (PARAMETERS_PER_COMPONENT, -1))
    weights, means, log_scales, couplings = grouped.split([1, 3, 3, 3], dim=1)
    x = x.contiguous()[:, :, None]
    red, green, _ = x.unbind(1)
    red_to_green, red_to_blue, green_to_blue = couplings.tanh().unbind(1)
    pulls = [
        torch.zeros_like(red_to_green),
        red_to_green * red,
        red_to_blue * red + green_to_blue * green,
    ]
    sharpness = (-(log_scales + _FIRST_LOG_SCALE).clamp_min(_SMALLEST_LOG_SCALE)).exp()
    centre, half_bin = (x - means - torch.stack(pulls, dim=1)) * sharpness, _HALF_BIN * sharpness
    # sigmoid(b) - sigmoid(a) = sigmoid(b) sigmoid(-a) (1 - exp(a - b)), which cannot cancel.
    not_top, not_bottom = x < 1 - _HALF_BIN, x > _HALF_BIN - 1
    log_mass: Tensor = (
        not_top * logsigmoid(centre + half_bin)
        + not_bottom * logsigmoid(half_bin - centre)
        + (not_top & not_bottom) * (-(-2 * half_bin).expm1()).log()
    )
    return torch.logsumexp(log_mass.sum(1) + weights[:, 0].log_softmax(1), 1)
