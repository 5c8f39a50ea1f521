"""What every classifier has in common."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn


def scaled(channels: int, width: float) -> int:
    """The channel count of a layer in a network `width` times as wide as published."""
    return max(2, round(channels * width))


def pool(feature_map: Tensor) -> Tensor:
    return feature_map.mean(dim=(2, 3))


def normalised_convolution(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)]


class Projection(nn.Conv2d):
    """A strided 1x1 convolution, done as a slice and a plain one.

    With only a few channels, torch's own corrupts memory in a channels-last backward pass on a CPU.
    """

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__(inputs, outputs, kernel_size=1, bias=False)
        self.every = stride

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input[:, :, :: self.every, :: self.every])


class Normalise(nn.Module):
    """Standardises colours inside the model, so that attacks and input steps see [0, 1] pixels."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.full((3, 1, 1), 0.5))
        self.register_buffer("deviation", torch.full((3, 1, 1), 0.25))

    def fit(self, images: Tensor) -> None:
        deviation, mean = torch.std_mean(images, dim=(0, 2, 3))
        self.mean.copy_(mean.view(3, 1, 1))
        self.deviation.copy_(deviation.clamp_min(1 / 255).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


class Backbone(nn.Module):
    """A chain of stages and a head. Feature detectors read the output of each stage."""

    def __init__(self, stages: Sequence[nn.Module], features: int, classes: int) -> None:
        super().__init__()
        self.features = features
        self.normalise = Normalise()
        self.stages = nn.ModuleList(stages)
        self.head: nn.Module = nn.Linear(features, classes)
        for module in self.stages.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_uniform_(module.weight, nonlinearity="linear")

    def feature_maps(self, images: Tensor) -> Iterator[Tensor]:
        """Each stage's output, computed only when it is asked for."""
        x = self.normalise(images)
        for stage in self.stages:
            x = stage(x)
            yield x

    def embed(self, images: Tensor) -> Tensor:
        """The last hidden layer."""
        *_, last = self.feature_maps(images)
        return pool(last)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(images))
        return logits
