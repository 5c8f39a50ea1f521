"""The transposed convolution of DVN's decoder, which is nearly all the cost of a DVN score."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Below this many images, matrix products with one column for each are too thin to pay.
_FEWEST_COLUMNS = 32


class Doubling(nn.ConvTranspose2d):
    """4x4 with stride 2. torch's own is slow on a CPU, so there it is done in one of two ways."""

    bias: nn.Parameter

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, kernel_size=4, stride=2, padding=1)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        wide = len(input) >= _FEWEST_COLUMNS and input.shape[3] > 1
        if input.is_cpu and wide and not torch.is_grad_enabled():
            return self._as_products(input)
        # On a 2x2 grid the border that is cropped would cost more than is saved.
        if input.is_cpu and input.shape[2] > 2:
            return self._as_convolutions(input)
        return super().forward(input)

    def _as_convolutions(self, input: Tensor) -> Tensor:
        """Four 2x2 convolutions, interleaved."""
        count, _, height, width = input.shape
        taps = self.weight.unflatten(3, (2, 2)).unflatten(2, (2, 2)).flip(2, 4)
        kernels = taps.permute(3, 5, 1, 0, 2, 4).flatten(0, 2)
        phases = functional.conv2d(input, kernels, self.bias.repeat(4), padding=1)
        woven = phases.permute(0, 2, 3, 1).unflatten(3, (2, -1)).transpose(2, 3)
        grid: Tensor = woven.reshape(count, 2 * height + 2, 2 * width + 2, -1)
        return grid[:, 1:-1, 1:-1].contiguous().permute(0, 3, 1, 2)

    def _as_products(self, input: Tensor) -> Tensor:
        """With the images innermost in memory, two neighbouring pixels are one matrix.

        Its product with a row of the kernel is two neighbouring pixels of the output, so nothing is
        padded or interleaved. The output keeps that layout for the next layer.
        """
        count, channels, height, width = input.shape
        grid = input.permute(2, 3, 1, 0).contiguous()
        pairs = grid.flatten(1, 2).unfold(1, 2 * channels, channels).mT
        output = self.bias[:, None].expand(2 * height, 2 * width, -1, count).contiguous()
        inner = output[:, 1:-1].unflatten(1, (width - 1, 2)).flatten(2, 3)
        for row, taps in enumerate(self.weight.permute(2, 3, 1, 0).contiguous()):
            # Row i of the input reaches row 2i + row - 1 of the output, if there is one.
            sources = slice(int(row == 0), height - int(row == 3))
            targets = slice(2 * sources.start + row - 1, 2 * sources.stop + row - 2, 2)
            for edge, tap in ((0, taps[1]), (-1, taps[2])):
                pixels = grid[sources, edge]
                output[targets, edge].baddbmm_(tap.expand(len(pixels), -1, -1), pixels)
            both = torch.cat([taps[2:], taps[:2]], dim=2).flatten(0, 1)
            for target, source in zip(inner[targets], pairs[sources], strict=True):
                target.baddbmm_(both.expand(width - 1, -1, -1), source)
        return output.permute(3, 2, 0, 1)
