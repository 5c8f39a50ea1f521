"""What the two libraries' classifiers have in common once they are loaded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from oodrepro.adapters.reading import declare_stages
from oodrepro.data.pixels import Framed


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
            images = nn.functional.interpolate(
                images, tuple(self.shape), mode="bilinear", antialias=True
            )
        logits, maps = self.logits_and_maps(images * self.gain + self.offset)
        declare_stages(maps)
        return logits
