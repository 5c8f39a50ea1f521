"""ResNet (He et al., 2016) and WideResNet (Zagoruyko and Komodakis, 2016), for 32x32 images."""

from collections.abc import Sequence

from torch import Tensor, nn

from oodrepro.networks.backbone import Backbone, Projection, normalised_convolution, scaled


class BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(
            *normalised_convolution(inputs, outputs, stride),
            nn.ReLU(inplace=True),
            *normalised_convolution(outputs, outputs),
        )
        # Each block starts as the identity, which a deep network needs on a short schedule.
        nn.init.zeros_(self.residual[-1].get_parameter("weight"))
        self.shortcut = nn.Sequential()
        if stride != 1 or inputs != outputs:
            self.shortcut.extend([Projection(inputs, outputs, stride), nn.BatchNorm2d(outputs)])

    def forward(self, x: Tensor) -> Tensor:
        total: Tensor = self.residual(x).add_(self.shortcut(x))
        return total.relu_()


class ResNet(Backbone):
    """Its stages are the stem and the four groups of blocks."""

    def __init__(self, classes: int, width: float, *, blocks: Sequence[int]) -> None:
        channels = scaled(64, width)
        stages = [nn.Sequential(*normalised_convolution(3, channels), nn.ReLU(inplace=True))]
        for group, count in enumerate(blocks):
            outputs = scaled(64 * 2**group, width)
            first = BasicBlock(channels, outputs, stride=2 if group else 1)
            others = (BasicBlock(outputs, outputs, stride=1) for _ in range(count - 1))
            stages.append(nn.Sequential(first, *others))
            channels = outputs
        super().__init__(stages, channels, classes)


def _activation(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.BatchNorm2d(channels), nn.ReLU(inplace=True))


class WideBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.activate = _activation(inputs)
        self.residual = nn.Sequential(
            nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
            _activation(outputs),
            nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False),
        )
        reshapes = stride != 1 or inputs != outputs
        self.project = Projection(inputs, outputs, stride) if reshapes else None

    def forward(self, x: Tensor) -> Tensor:
        activated = self.activate(x)
        total: Tensor = self.residual(activated) + (self.project(activated) if self.project else x)
        return total


class WideResNet(Backbone):
    """Its stages are the first convolution and the three groups of blocks."""

    def __init__(self, classes: int, width: float, *, depth: int, widening: int) -> None:
        channels = scaled(16, width)
        stages = [nn.Sequential(nn.Conv2d(3, channels, 3, padding=1, bias=False))]
        for group in range(3):
            outputs = scaled(16 * widening * 2**group, width)
            first = WideBlock(channels, outputs, stride=2 if group else 1)
            others = (WideBlock(outputs, outputs, stride=1) for _ in range((depth - 4) // 6 - 1))
            stages.append(nn.Sequential(first, *others))
            channels = outputs
        stages[-1].append(_activation(channels))
        super().__init__(stages, channels, classes)
