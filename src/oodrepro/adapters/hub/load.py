"""Find which library a model belongs to, and load it without running any code of its own."""

import json
from pathlib import Path
from typing import Any

import torch

from oodrepro.adapters.hub.network import HubNetwork
from oodrepro.core.addresses import HubAddress, failure
from oodrepro.core.errors import UserError


def _configuration_file(address: HubAddress, named_as: str) -> Path:
    if address.is_folder:
        return Path(address.place, "config.json")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(address.place, "config.json", revision=address.revision))
    except Exception as error:
        mend = (
            "Check its name, the network and, if it is private, HF_TOKEN. Without a network, copy "
            f"the folder that `hf download {address.place} --local-dir FOLDER` makes, and give "
            f"{named_as}"
        )
        raise failure(f"Cannot fetch {address}. {mend}", error) from error


def commit_of(address: HubAddress) -> str:
    """The one that the address stands for today. The cache calls a snapshot after it."""
    return _configuration_file(address, "--encoder FOLDER").parent.name


def library_of(address: HubAddress) -> str:
    path = _configuration_file(address, "that")
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError):
        config = None
    if not isinstance(config, dict) or not config.keys() & {"architecture", "model_type"}:
        raise UserError(
            f"{address} has no config.json of timm or transformers. Name a folder that "
            "save_pretrained or timm's save_for_hf wrote."
        )
    if "architecture" in config:
        return "timm"
    if "auto_map" in config:
        raise UserError(
            f"{address} brings code of its own, which is never run. If you trust it, load it in "
            "a function, and give that as file.py:name."
        )
    return "transformers"


def _kind(address: HubAddress) -> Any:
    if library_of(address) == "timm":
        from oodrepro.adapters.hub.from_timm import TimmNetwork

        return TimmNetwork
    from oodrepro.adapters.hub.from_transformers import TransformersNetwork

    return TransformersNetwork


def load_hub_network(address: HubAddress) -> HubNetwork:
    # Building a network draws initial weights.
    with torch.random.fork_rng(devices=[]):
        kind = _kind(address)
        try:
            network: HubNetwork = kind(address)
        except UserError:
            raise
        except Exception as error:
            mend = "Check that it is an image classifier, with its weights and preprocessing"
            raise failure(f"Cannot load {address}. {mend}", error) from error
    return network.eval()
