"""DenseNet-BC (Huang et al., 2017)."""

import torch
from torch import Tensor, nn

from oodrepro.networks.backbone import Backbone, scaled


def _preactivated(inputs: int, outputs: int, kernel: int) -> list[nn.Module]:
    return [
        nn.BatchNorm2d(inputs),
        nn.ReLU(inplace=True),
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
    ]


class DenseLayer(nn.Module):
    def __init__(self, inputs: int, growth: int) -> None:
        super().__init__()
        self.grow = nn.Sequential(
            *_preactivated(inputs, 4 * growth, 1), *_preactivated(4 * growth, growth, 3)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, self.grow(x)], dim=1)


class DenseNet(Backbone):
    """Its stages end at the first convolution, both transitions and the last block."""

    def __init__(self, classes: int, width: float, *, depth: int, growth: int) -> None:
        growth = scaled(growth, width)
        layers_per_block = (depth - 4) // 6
        channels = 2 * growth
        stages: list[nn.Module] = [nn.Conv2d(3, channels, 3, padding=1, bias=False)]
        for is_last in (False, False, True):
            block = [DenseLayer(channels + i * growth, growth) for i in range(layers_per_block)]
            channels += layers_per_block * growth
            if is_last:
                ending = [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]
            else:
                ending = [*_preactivated(channels, channels // 2, 1), nn.AvgPool2d(2)]
                channels //= 2
            stages.append(nn.Sequential(*block, *ending))
        super().__init__(stages, channels, classes)
