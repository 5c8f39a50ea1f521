"""A frozen network that turns images into features. Any vision model of either library serves."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from oodrepro.adapters.hub.load import library_of
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.core.addresses import HubAddress, failure, hub_address
from oodrepro.core.errors import UserError
from oodrepro.data.pixels import BENCHMARK_SHAPE, Shape
from oodrepro.networks.model import state_fingerprint


class ImageEncoder(nn.Module):
    """From floats in [0, 1], of any size, to features of unit length."""

    gain: Tensor
    offset: Tensor
    # Of the weights and of the normalisation.
    fingerprint: str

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


def _untrained() -> ImageEncoder:
    torch.default_generator.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.Tanh(), nn.Flatten())
    return ImageEncoder(network, BENCHMARK_SHAPE, torch.ones(3), torch.zeros(3))


def _from_hub(place: HubAddress) -> ImageEncoder:
    module: Any = import_module(f"oodrepro.adapters.hub.from_{library_of(place)}")
    try:
        encoder: ImageEncoder = module.open_encoder(place)
        with torch.no_grad():
            encoder.eval()(torch.rand(1, 3, *encoder.shape))
    except UserError:
        raise
    except Exception as error:
        mend = "Check that it is a vision model, with its weights and preprocessing"
        raise failure(f"Cannot load the encoder {place}. {mend}", error) from error
    return encoder


def encoder_address(given: str | PathLike[str]) -> str:
    """As a file records it, so that a folder is found from anywhere."""
    place = hub_address(str(given))
    return str(Path(given).absolute() if place and place.is_folder else place or given)


def load_encoder(address: str, device: torch.device) -> ImageEncoder:
    place = None if address == UNTRAINED else hub_address(address)
    if place is None and address != UNTRAINED:
        raise UserError(
            f"The encoder {address} is no folder. Give --encoder a model's folder or hf://ORG/NAME."
        )
    # Building a network draws initial weights.
    with torch.random.fork_rng(devices=[]):
        encoder = _from_hub(place) if place else _untrained()
    encoder.fingerprint = state_fingerprint(encoder)
    return encoder.eval().requires_grad_(False).to(device)
