"""A finished dense block, rewritten for passes that need at most the gradient of their input."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# A CPU takes this many pixels through the whole block at once, so that they stay in its cache.
_PIXELS_AT_ONCE = 4096


def _rows(grid: Tensor) -> Tensor:
    """N x C x H x W as pixels x C, which is no copy if it is channels-last."""
    return grid.permute(0, 2, 3, 1).flatten(0, 2)


def _grid(rows: Tensor, like: Tensor) -> Tensor:
    return rows.view(len(like), *like.shape[2:], -1).permute(0, 3, 1, 2)


def _mixed(rows: Tensor, like: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """A 1x1 convolution of pixels x C, with each line of pixels passed as an image of its own.

    For a product of matrices, or fewer than 16 images, torch leaves oneDNN for its BLAS library,
    which is half as fast on AMD's processors.
    """
    lines = rows.view(-1, 1, like.shape[3], rows.shape[1]).permute(0, 3, 1, 2)
    return _rows(functional.conv2d(lines, kernel, bias))


def _through_relu(gradient: Tensor, activation: Tensor) -> Tensor:
    passed: Tensor = torch.ops.aten.threshold_backward(gradient, activation, 0)
    return passed


class FrozenDenseLayer(nn.Module):
    """relu(scale x + shift), a 1x1 convolution with its bias, relu, and a 3x3 convolution."""

    scale: Tensor
    shift: Tensor
    narrow: Tensor
    narrow_backwards: Tensor
    bias: Tensor
    grow: Tensor
    grow_backwards: Tensor

    def __init__(self, scale: Tensor, shift: Tensor, narrow: nn.Conv2d, grow: nn.Conv2d) -> None:
        super().__init__()
        tensors = {
            "scale": scale.flatten(),
            "shift": shift.flatten(),
            "narrow": narrow.weight,
            "narrow_backwards": narrow.weight.transpose(0, 1),
            "bias": narrow.get_parameter("bias"),
            "grow": grow.weight,
            "grow_backwards": grow.weight.transpose(0, 1).flip(2, 3),
        }
        for name, tensor in tensors.items():
            layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
            self.register_buffer(name, tensor.detach().contiguous(memory_format=layout))
        self.inputs, self.outputs = narrow.in_channels, narrow.in_channels + grow.out_channels

    def _normalised(self, maps: Tensor) -> Tensor:
        return torch.addcmul(self.shift, _rows(maps)[:, : self.inputs], self.scale)

    def extend(self, maps: Tensor) -> Tensor:
        """Write the new channels into `maps`, and return the bottleneck."""
        active = self._normalised(maps).relu_()
        bottleneck = _grid(_mixed(active, maps, self.narrow, self.bias).relu_(), maps)
        maps[:, self.inputs : self.outputs] = functional.conv2d(bottleneck, self.grow, padding=1)
        return bottleneck

    def pass_back(self, gradient: Tensor, maps: Tensor, bottleneck: Tensor) -> None:
        """Add to the gradient of the old channels what flows through the new ones."""
        new = gradient[:, self.inputs : self.outputs].contiguous(memory_format=torch.channels_last)
        inner = _through_relu(functional.conv2d(new, self.grow_backwards, padding=1), bottleneck)
        old = _mixed(_rows(inner), maps, self.narrow_backwards)
        old = _through_relu(old, self._normalised(maps))
        _rows(gradient)[:, : self.inputs].addcmul_(old, self.scale)


def _parts(maps: Tensor) -> tuple[Tensor, ...]:
    size = max(1, _PIXELS_AT_ONCE // maps[0, 0].numel()) if maps.is_cpu else len(maps)
    return torch.split(maps, size)


class _Block(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, layers: Sequence[FrozenDenseLayer]) -> Tensor:
        count, channels, height, width = x.shape
        maps = x.new_empty(count, height, width, layers[-1].outputs).permute(0, 3, 1, 2)
        maps[:, :channels] = x
        bottlenecks = []
        for part in _parts(maps):
            for layer in layers:
                bottleneck = layer.extend(part)
                if ctx.needs_input_grad[0]:
                    bottlenecks.append(bottleneck)
        ctx.layers = layers
        ctx.save_for_backward(maps, *bottlenecks)
        return maps

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        maps, *bottlenecks = ctx.saved_tensors
        gradient = torch.empty_like(maps).copy_(upstream)
        for part in reversed(list(zip(_parts(gradient), _parts(maps), strict=True))):
            for layer in reversed(ctx.layers):
                layer.pass_back(*part, bottlenecks.pop())
        return gradient[:, : ctx.layers[0].inputs], None


class FrozenDenseBlock(nn.ModuleList):
    """Its layers write into one buffer, where the plain block copies all channels at each layer."""

    def forward(self, x: Tensor) -> Tensor:
        maps: Tensor = _Block.apply(x, list(self))
        return maps
