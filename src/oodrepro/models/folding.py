"""Batch normalisation of a finished network, folded away so that passes through it cost less."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ChannelAffine(nn.Module):
    """A frozen `BatchNorm2d`, whose own backward pass is several times as slow."""

    scale: Tensor
    shift: Tensor

    def __init__(self, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        mean, variance = norm.get_buffer("running_mean"), norm.get_buffer("running_var")
        scale = norm.weight * (variance + norm.eps).rsqrt()
        self.register_buffer("scale", scale.view(-1, 1, 1))
        self.register_buffer("shift", (norm.bias - mean * scale).view(-1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.shift, x, self.scale)


@torch.no_grad()
def fold_normalisation(network: nn.Module) -> None:
    """Rewrite a frozen network in place. Its outputs change by rounding alone."""
    for chain in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index, layer in enumerate(chain):
            if not isinstance(layer, nn.BatchNorm2d):
                continue
            if index and isinstance(before := chain[index - 1], nn.Conv2d):
                chain[index - 1], chain[index] = fuse_conv_bn_eval(before, layer), nn.Identity()
            else:
                chain[index] = ChannelAffine(layer)
