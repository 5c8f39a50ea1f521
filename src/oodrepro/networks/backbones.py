"""The backbones of the two papers, by name."""

from collections.abc import Callable
from functools import partial

from oodrepro.networks.backbone import Backbone
from oodrepro.networks.densenet import DenseNet
from oodrepro.networks.resnet import ResNet, WideResNet
from oodrepro.networks.vgg import VGG13

ARCHITECTURES: dict[str, Callable[[int, float], Backbone]] = {
    "densenet100": partial(DenseNet, depth=100, growth=12),
    "resnet34": partial(ResNet, blocks=(3, 4, 6, 3)),
    "resnet18": partial(ResNet, blocks=(2, 2, 2, 2)),
    "vgg13": VGG13,
    "wrn28_10": partial(WideResNet, depth=28, widening=10),
    "wrn16_8": partial(WideResNet, depth=16, widening=8),
}


def build_backbone(name: str, classes: int, width: float = 1.0) -> Backbone:
    return ARCHITECTURES[name](classes, width)
