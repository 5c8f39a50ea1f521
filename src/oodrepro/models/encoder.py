"""The feature verifier's own network: shallow and plain, so that it learns in a few epochs."""

from torch import nn

from oodrepro.models.backbone import Backbone, scaled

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


class Encoder(Backbone):
    """Each convolution is a stage."""

    def __init__(self, classes: int, width: float) -> None:
        stages, inputs = [], 3
        for channels, halved in _LAYERS:
            outputs = scaled(channels, width)
            stages.append(
                nn.Sequential(
                    nn.MaxPool2d(2, ceil_mode=True) if halved else nn.Identity(),
                    nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
                    nn.BatchNorm2d(outputs),
                    nn.ReLU(inplace=True),
                )
            )
            inputs = outputs
        super().__init__(stages, inputs, classes)
