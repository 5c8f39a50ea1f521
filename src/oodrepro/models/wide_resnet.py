"""WideResNet (Zagoruyko and Komodakis, 2016), without dropout."""

from torch import Tensor, nn

from oodrepro.models.backbone import Backbone, Projection, scaled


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
