"""A class-conditional gated PixelCNN (van den Oord et al., 2016).

Each pixel is a discretised mixture of logistics over its three colours (Salimans et al., 2017).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.functional import logsigmoid


def _gate(x: Tensor) -> Tensor:
    value, gate = x.chunk(2, dim=1)
    return value.tanh() * gate.sigmoid()


class CausalConv(nn.Conv2d):
    """Reads the rows above or the columns to the left, by padding instead of masking.

    `padding` is (left, right, top, bottom). A negative side drops the current row or column.
    """

    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int], padding: tuple[int, ...]
    ) -> None:
        super().__init__(inputs, outputs, kernel)
        self.sides = padding

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(functional.pad(input, self.sides))


class GatedLayer(nn.Module):
    """The vertical stack knows all rows above a pixel; the horizontal one adds its own row."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.vertical = CausalConv(channels, 2 * channels, (2, 3), (1, 1, 1, 0))
        self.horizontal = CausalConv(channels, 2 * channels, (1, 2), (1, 0, 0, 0))
        self.link = nn.Conv2d(2 * channels, 2 * channels, 1)
        self.residual = nn.Conv2d(channels, channels, 1)
        self.label = nn.Embedding.from_pretrained(torch.zeros(classes, 4 * channels), freeze=False)

    def forward(self, above: Tensor, before: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        vertical_bias, horizontal_bias = self.label(labels)[:, :, None, None].chunk(2, dim=1)
        vertical = self.vertical(above)
        horizontal = self.horizontal(before) + self.link(vertical) + horizontal_bias
        return _gate(vertical + vertical_bias), before + self.residual(_gate(horizontal))


class PixelCnn(nn.Module):
    """The parameters of each pixel's distribution, from the pixels before it in raster order."""

    def __init__(self, classes: int, layers: int, channels: int, outputs: int) -> None:
        super().__init__()
        # A fourth channel of ones tells the image from its padding.
        self.first_above = CausalConv(4, channels, (2, 5), (2, 2, 2, -1))
        self.first_before = CausalConv(4, channels, (1, 2), (2, -1, 0, 0))
        self.layers = nn.ModuleList(GatedLayer(channels, classes) for _ in range(layers))
        self.output = nn.Sequential(
            nn.Conv2d(channels, 2 * channels, 1), nn.ELU(), nn.Conv2d(2 * channels, outputs, 1)
        )

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x = functional.pad(x, (0, 0, 0, 0, 0, 1), value=1)
        x = x.contiguous(memory_format=torch.channels_last)
        above = self.first_above(x)
        before = self.first_before(x) + above
        for layer in self.layers:
            above, before = layer(above, before, labels)
        parameters: Tensor = self.output(before)
        return parameters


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
