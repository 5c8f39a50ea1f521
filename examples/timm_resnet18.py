"""A pretrained ImageNet classifier, as `timm_resnet18.py:load`. It needs `pip install timm`."""

import timm
from torch import nn
from torchvision.transforms import Normalize


def load() -> nn.Module:
    network = timm.create_model("resnet18.a1_in1k", pretrained=True)
    # oodrepro gives pixels in [0, 1], so the model normalises them itself.
    colours = Normalize(network.pretrained_cfg["mean"], network.pretrained_cfg["std"])
    return nn.Sequential(colours, network)
