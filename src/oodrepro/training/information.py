"""The Jensen-Shannon estimate of the mutual information between z and y (DVN, Eq. 3)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

# What the best critic reaches when z and y are independent.
INDEPENDENT = -2 * math.log(2)


def estimate_information(critic: Callable[[Tensor], Tensor], z: Tensor, code: Tensor) -> Tensor:
    """Eq. 3. A batch is in random order, so a neighbour's code is a draw from p(y)."""
    joint = critic(torch.cat([z, code], dim=1)).float()
    product = critic(torch.cat([z, code.roll(1, dims=0)], dim=1)).float()
    return -softplus(-joint).mean() - softplus(product).mean()


def disentanglement_loss(critic: nn.Module, z: Tensor, code: Tensor, weight: float) -> Tensor:
    """One loss for both players: the critic raises the estimate and the encoder lowers it."""
    fixed = {name: parameter.detach() for name, parameter in critic.named_parameters()}
    for_encoder = estimate_information(lambda x: functional_call(critic, fixed, x), z, code)
    for_critic = estimate_information(critic, z.detach(), code)
    return weight * for_encoder - for_critic
