"""A frozen network that turns images into features. Any vision model of either library serves."""

from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from oodrepro.adapters.hub.load import commit_of, library_of
from oodrepro.adapters.hub.network import ImageEncoder
from oodrepro.config.pretrained_verifier import DEFAULT_ENCODER, DEFAULT_REVISION, UNTRAINED
from oodrepro.core.addresses import HubAddress, failure, hub_address
from oodrepro.core.errors import UserError
from oodrepro.data.pixels import BENCHMARK_SHAPE
from oodrepro.networks.model import state_fingerprint, test_cards

# Of features of unit length.
_ROUNDING = 1e-3


def are_alike(ours: Tensor, theirs: Tensor) -> bool:
    """Two sets of features, but for rounding."""
    return ours.shape == theirs.shape and bool(((ours - theirs).norm(dim=1) < _ROUNDING).all())


def other_encoder() -> UserError:
    return UserError(
        "The guard was fitted with another encoder. Give --encoder that one, or fit again."
    )


@torch.no_grad()
def _try_out(encoder: ImageEncoder, name: str) -> None:
    cards = test_cards(encoder.shape)
    encoder.answers = encoder(cards[:2])
    if not are_alike(encoder(cards[:1]), encoder.answers[:1]):
        raise UserError(
            f"The encoder {name} answers differently for the same image, as one that masks "
            "patches at random does. Give --encoder another."
        )


def _untrained() -> ImageEncoder:
    torch.default_generator.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.Tanh(), nn.Flatten())
    encoder = ImageEncoder(network, BENCHMARK_SHAPE, torch.ones(3), torch.zeros(3))
    _try_out(encoder, UNTRAINED)
    return encoder


def _from_hub(place: HubAddress) -> ImageEncoder:
    module: Any = import_module(f"oodrepro.adapters.hub.from_{library_of(place)}")
    try:
        encoder: ImageEncoder = module.open_encoder(place)
        _try_out(encoder.eval(), str(place))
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


def pinned(address: str) -> str:
    """With the commit, if it is on the hub, so that a new upload there changes nothing."""
    place = hub_address(f"{address}@{DEFAULT_REVISION}" if address == DEFAULT_ENCODER else address)
    if place is None or place.is_folder:
        return address
    return str(replace(place, revision=commit_of(place)))


def load_encoder(address: str, device: torch.device) -> ImageEncoder:
    place = None if address == UNTRAINED else hub_address(pinned(address))
    if place is None and address != UNTRAINED:
        raise UserError(
            f"The encoder {address} is not a folder. Give --encoder a model's folder or hf://ORG/NAME."
        )
    # Building a network draws initial weights.
    with torch.random.fork_rng(devices=[]):
        encoder = _from_hub(place) if place else _untrained()
    encoder.fingerprint = state_fingerprint(encoder)
    return encoder.eval().requires_grad_(False).to(device)
