"""The feature verifier's own network: shallow and plain, so that it learns in a few epochs."""

from collections.abc import Iterator

from torch import Tensor, nn

from oodrepro.config.feature_verifier import LARGEST_INPUT
from oodrepro.data.pixels import Shape
from oodrepro.networks.backbone import Backbone, normalised_convolution, scaled

# Each convolution's channels, and whether the image is halved before it.
_LAYERS = (
    (128, False),
    (192, True),
    (192, False),
    (384, True),
    (384, False),
    (512, True),
    (512, False),
)


def shrunk(images: Tensor) -> Tensor:
    shape = Shape(*images.shape[2:])
    # With some slack, since a shape that was rounded must not be shrunk again.
    if shape.area <= 1.1 * LARGEST_INPUT**2:
        return images
    size = shape.within(LARGEST_INPUT)
    small: Tensor = nn.functional.interpolate(images, size, mode="bilinear", antialias=True)
    return small


class FeatureEncoder(Backbone):
    """Each convolution is a stage."""

    def __init__(self, classes: int, width: float) -> None:
        stages, inputs = [], 3
        for channels, halved in _LAYERS:
            outputs = scaled(channels, width)
            pooling = nn.MaxPool2d(2, ceil_mode=True) if halved else nn.Identity()
            convolution = normalised_convolution(inputs, outputs)
            stages.append(nn.Sequential(pooling, *convolution, nn.ReLU(inplace=True)))
            inputs = outputs
        super().__init__(stages, inputs, classes)

    def feature_maps(self, images: Tensor) -> Iterator[Tensor]:
        return super().feature_maps(shrunk(images))
