"""Batch normalisation of a finished network, folded away so that passes through it cost less."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from oodrepro.networks.densenet import DenseLayer
from oodrepro.networks.frozen_dense import FrozenDenseBlock, FrozenDenseLayer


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
    dense = []
    for chain in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index, layer in enumerate(chain):
            if not isinstance(layer, nn.BatchNorm2d) or not layer.track_running_stats:
                continue
            if index and isinstance(before := chain[index - 1], nn.Conv2d | nn.ConvTranspose2d):
                fused = fuse_conv_bn_eval(before, layer, transpose=before.transposed)
                chain[index - 1], chain[index] = fused, nn.Identity()
            else:
                chain[index] = ChannelAffine(layer)
        if len(chain) and isinstance(chain[0], DenseLayer):
            dense.append(chain)
    for stage in dense:
        _freeze_dense_stage(stage)


def freeze(network: nn.Module, device: torch.device) -> None:
    """Ready it for use on the device. It can then be neither trained nor saved again."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    fold_normalisation(network.eval().requires_grad_(False))


def _freeze_dense_stage(stage: nn.Sequential) -> None:
    block = FrozenDenseBlock()
    while isinstance(stage[0], DenseLayer):
        affine, _, narrow, _, _, grow = cast(Any, stage.pop(0)).grow
        block.append(FrozenDenseLayer(affine.scale, affine.shift, narrow, grow))
    stage.insert(0, block)
    # A transition's two linear steps commute, and pooling first leaves a quarter of the pixels.
    if isinstance(stage[-1], nn.AvgPool2d):
        stage[-2], stage[-1] = stage[-1], stage[-2]
