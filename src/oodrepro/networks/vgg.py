"""VGG13 (Simonyan and Zisserman, 2015) for 32x32 images, with batch normalisation."""

from torch import nn

from oodrepro.networks.backbone import Backbone, normalised_convolution, scaled


class VGG13(Backbone):
    """Five stages of two convolutions and a pooling."""

    def __init__(self, classes: int, width: float) -> None:
        stages = []
        channels = 3
        for published in (64, 128, 256, 512, 512):
            outputs = scaled(published, width)
            layers: list[nn.Module] = []
            for inputs in (channels, outputs):
                layers += [*normalised_convolution(inputs, outputs), nn.ReLU(inplace=True)]
            # Pooling commutes with the last ReLU, and leaves it a quarter of the pixels.
            layers.insert(-1, nn.MaxPool2d(2))
            stages.append(nn.Sequential(*layers))
            channels = outputs
        super().__init__(stages, channels, classes)
