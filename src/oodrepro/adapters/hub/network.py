"""What the two libraries' classifiers and encoders have in common once they are loaded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from oodrepro.adapters.reading import declare_stages
from oodrepro.data.pixels import Framed, Shape


class HubNetwork(nn.Module, ABC):
    """From floats in [0, 1] to logits. Its `shape` frames photographs as its library does."""

    gain: Tensor
    offset: Tensor
    # Whether each logit answers for its own class alone.
    is_multi_label = False

    def __init__(
        self, shape: Framed, gain: Tensor, offset: Tensor, output_names: Sequence[Sequence[str]]
    ) -> None:
        super().__init__()
        self.shape = shape
        # Every name that each output goes by. Empty if the model names none.
        self.output_names = output_names
        self.register_buffer("gain", gain.view(1, -1, 1, 1))
        self.register_buffer("offset", offset.view(1, -1, 1, 1))

    @abstractmethod
    def logits_and_maps(self, pixels: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        """Of normalised pixels. Maps are N x C x H x W, or absent if the library shows none."""

    def forward(self, images: Tensor) -> Tensor:
        # The benchmark's images are 32x32, whatever the model takes.
        if tuple(images.shape[2:]) != tuple(self.shape):
            images = interpolate(images, tuple(self.shape), mode="bilinear", antialias=True)
        logits, maps = self.logits_and_maps(images * self.gain + self.offset)
        declare_stages(maps)
        return logits


class ImageEncoder(nn.Module):
    """From floats in [0, 1], of any size, to features of unit length."""

    gain: Tensor
    offset: Tensor
    # Of the weights and of the normalisation.
    fingerprint: str
    # Its features of two test cards, which tell it from others under any version of its library.
    answers: Tensor

    def __init__(self, network: nn.Module, shape: Shape, gain: Tensor, offset: Tensor) -> None:
        super().__init__()
        self.network, self.shape = network, shape
        self.register_buffer("gain", gain.view(1, -1, 1, 1))
        self.register_buffer("offset", offset.view(1, -1, 1, 1))

    @property
    def device(self) -> torch.device:
        return self.gain.device

    def features(self, pixels: Tensor) -> Tensor:
        """Of normalised pixels."""
        features: Tensor = self.network(pixels)
        return features

    def forward(self, images: Tensor) -> Tensor:
        if tuple(images.shape[2:]) != self.shape:
            shrinks = images.shape[2:].numel() > self.shape.area
            images = interpolate(images, self.shape, mode="bicubic", antialias=shrinks).clamp(0, 1)
        return normalize(self.features((images * self.gain + self.offset).contiguous()))
