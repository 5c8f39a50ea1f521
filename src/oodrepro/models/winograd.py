"""A 3x3 convolution that trains with fewer multiplications on small maps (Lavin and Gray, 2016).

The pixels and the kernel are each mixed into a few terms, matching terms are multiplied, and the
products are mixed back into pixels. Only the multiplication grows with both channel counts.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

# With fewer channels, or on a map larger than those in `_MIXES`, mixing costs more than it saves.
_FEWEST_CHANNELS = 64
_TILE = 4


def _along_one_axis(side: int) -> tuple[Tensor, Tensor, Tensor]:
    """Mixes of the pixels [term, tile, pixel], the kernel [term, tap] and the products."""
    if side == 2:
        # The middle tap serves both pixels, and each then needs one correction.
        pixels = torch.tensor([[1.0, 1], [0, 1], [1, 0]])
        kernel = torch.tensor([[0.0, 1, 0], [0, -1, 1], [1, -1, 0]])
        products = torch.tensor([[1.0, 1], [1, 0], [0, 1]])
        return pixels[:, None].double(), kernel.double(), products[:, None].double()
    # Polynomials are multiplied by their values at these points, and at infinity.
    powers = torch.tensor([0, 1, -1, 2, -0.5]).double()[:, None] ** torch.arange(_TILE + 2)

    def values(coefficients: int) -> Tensor:
        return torch.cat([powers[:, :coefficients], torch.eye(coefficients)[-1:]])

    def tiled(mix: Tensor) -> Tensor:
        starts = range(0, side, _TILE)
        return torch.stack([functional.pad(mix, (at, side - _TILE - at)) for at in starts], dim=1)

    padded_pixels = tiled(values(_TILE + 2).inverse().T)
    return padded_pixels[..., 1:-1], values(3), tiled(values(_TILE))


def _mixes(side: int) -> tuple[Tensor, Tensor, Tensor]:
    pixels, kernel, products = _along_one_axis(side)

    def along_both_axes(mix: Tensor) -> Tensor:
        return torch.einsum("iah,jbw->ijabhw", mix, mix).reshape(-1, side * side).float()

    return along_both_axes(pixels), torch.kron(kernel, kernel).float(), along_both_axes(products).T


_MIXES = {side: _mixes(side) for side in (2, 4, 8)}


def convolve(maps: Tensor, weight: Tensor) -> Tensor:
    """`conv2d(maps, weight, padding=1)`, up to rounding."""
    count, inputs, side, _ = maps.shape
    outputs = len(weight)
    mix_pixels, mix_kernel, mix_products = _MIXES[side]
    terms = len(mix_kernel)
    pixels = mix_pixels @ maps.permute(2, 3, 0, 1).reshape(side * side, -1)
    kernel = mix_kernel @ weight.permute(2, 3, 0, 1).reshape(9, -1)
    products = pixels.view(terms, -1, inputs) @ kernel.view(terms, outputs, inputs).mT
    result = (mix_products @ products.view(-1, count * outputs)).view(side, side, count, outputs)
    return result.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


class WinogradConvolution(nn.Conv2d):
    """Takes the short way only to train in float32 on a CPU, so that no score depends on it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, kernel_size=3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        is_shorter = (
            self.training
            and input.is_cpu
            and input.dtype == torch.float32
            and not torch.is_autocast_enabled("cpu")
            and self.in_channels >= _FEWEST_CHANNELS
            and input.shape[-1] == input.shape[-2]
            and input.shape[-1] in _MIXES
        )
        return convolve(input, self.weight) if is_shorter else super().forward(input)
