"""Find which library a model belongs to, and load it without running any code of its own."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from oodrepro.adapters.hub.network import HubNetwork
from oodrepro.core.addresses import HubAddress, failure
from oodrepro.core.errors import UserError


def _require(module: str, extra: str, address: HubAddress) -> None:
    if find_spec(module) is None:
        raise UserError(f"{address} needs the extra {extra}. Run: pip install 'oodrepro[{extra}]'")


def _configuration_file(address: HubAddress) -> Path:
    if address.is_folder:
        return Path(address.place, "config.json")
    # Either extra brings it. Until it is there, only the name tells which is likelier.
    likelier = "timm" if address.place.startswith("timm/") else "transformers"
    _require("huggingface_hub", likelier, address)
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(address.place, "config.json", revision=address.revision))
    except Exception as error:
        mend = (
            "Check its name, the network and, if it is private, HF_TOKEN. Without a network, copy "
            f"the folder that `hf download {address.place} --local-dir FOLDER` makes, and name that"
        )
        raise failure(f"Cannot fetch {address}. {mend}", error) from error


def _configuration(address: HubAddress) -> dict[str, Any]:
    path = _configuration_file(address)
    try:
        config = json.loads(path.read_bytes())
    except (OSError, ValueError):
        config = None
    if not isinstance(config, dict) or not config.keys() & {"architecture", "model_type"}:
        raise UserError(
            f"{address} has no config.json of timm or transformers. Name a folder that "
            "save_pretrained or timm's save_for_hf wrote."
        )
    return config


def library_of(address: HubAddress) -> str:
    config = _configuration(address)
    if "architecture" in config:
        _require("timm", "timm", address)
        return "timm"
    if "auto_map" in config:
        raise UserError(
            f"{address} brings code of its own, which is never run. If you trust it, load it in "
            "a function, and give that as file.py:name."
        )
    _require("transformers", "transformers", address)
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
