"""A timm classifier. Its stages are those of `forward_intermediates`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import timm
import timm.data
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oodrepro.adapters.hub.network import HubNetwork, ImageEncoder
from oodrepro.core.addresses import HubAddress
from oodrepro.core.errors import UserError
from oodrepro.data.pixels import Framed, Shape

data: Any = timm.data


def _frame(transform: Callable[[Image.Image], Tensor], image: Image.Image) -> NDArray[np.uint8]:
    return transform(image).permute(1, 2, 0).numpy()


def _output_names(network: Any) -> list[list[str]]:
    config = network.pretrained_cfg
    names, descriptions = config.get("label_names"), config.get("label_descriptions") or {}
    if isinstance(names, dict):
        names = [names.get(str(index), index) for index in range(network.num_classes)]
    if names:
        return [[str(name), descriptions.get(name, str(name))] for name in names]
    if subset := data.infer_imagenet_subset(network):
        imagenet = data.ImageNetInfo(subset)
        return [[imagenet.label_name_to_description(s), s] for s in imagenet.label_names()]
    return []


def _created(address: HubAddress) -> Any:
    revision = f"@{address.revision}" if address.revision else ""
    source = "local-dir" if address.is_folder else "hf-hub"
    return timm.create_model(f"{source}:{address.place}{revision}", pretrained=True)


def open_encoder(address: HubAddress) -> ImageEncoder:
    """Its features are what a head would be given."""
    network = _created(address)
    network.reset_classifier(0)
    config = data.resolve_model_data_config(network)
    mean, deviation = torch.tensor(config["mean"]), torch.tensor(config["std"])
    return ImageEncoder(network, Shape(*config["input_size"][1:]), 1 / deviation, -mean / deviation)


class TimmNetwork(HubNetwork):
    def __init__(self, address: HubAddress) -> None:
        network = _created(address)
        if not network.num_classes:
            raise UserError(f"{address} has no classification head. Name a classifier.")
        config = data.resolve_model_data_config(network)
        channels, height, width = config["input_size"]
        if channels != 3:
            raise UserError(f"{address} takes {channels} channels. Wrap it to take three.")
        frame = partial(_frame, data.create_transform(**config, normalize=False))
        mean, deviation = torch.tensor(config["mean"]), torch.tensor(config["std"])
        shape = Framed.by(frame, height, width)
        super().__init__(shape, 1 / deviation, -mean / deviation, _output_names(network))
        self.network = network.eval()
        self._shows_maps = self._maps_lead_to_logits()

    @torch.no_grad()
    def _maps_lead_to_logits(self) -> bool:
        """Some architectures lack `forward_intermediates`, or end it short of their head."""
        sample = torch.rand(1, 3, *self.shape)
        try:
            logits = self.network.forward_head(self.network.forward_intermediates(sample)[0])
            return torch.allclose(logits, self.network(sample), rtol=1e-4, atol=1e-5)
        except (AttributeError, AssertionError, RuntimeError, TypeError, ValueError):
            return False

    def logits_and_maps(self, pixels: Tensor) -> tuple[Tensor, Sequence[Tensor]]:
        if not self._shows_maps:
            return self.network(pixels), []
        last, maps = self.network.forward_intermediates(pixels)
        return self.network.forward_head(last), maps
