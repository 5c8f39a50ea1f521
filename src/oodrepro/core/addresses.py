"""A user's code, as `module:name` or `file.py:name`, and a hub's model, as `hf://ORG/NAME`."""

import re
import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from oodrepro.core.errors import UserError, unknown

# `Path` turns two slashes into one.
_HUB = re.compile(r"hf://?(?P<name>.*?)/?(?:@(?P<revision>.+))?")


@dataclass(frozen=True)
class HubAddress:
    """A repository of the Hugging Face hub, or a folder of the same layout."""

    place: str
    is_folder: bool
    revision: str | None = None

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return self.place if self.is_folder else f"hf://{self.place}{revision}"


def hub_address(address: str) -> HubAddress | None:
    if match := _HUB.fullmatch(address):
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", match["name"]):
            raise UserError(f"{address} names no model. Write hf://ORG/NAME.")
        return HubAddress(match["name"], is_folder=False, revision=match["revision"])
    return HubAddress(address, is_folder=True) if Path(address).is_dir() else None


def source_file(address: str) -> Path | None:
    """The file that an address names, found without running anything."""
    module = address.rpartition(":")[0]
    for candidate in (Path(address), Path(module)):
        if candidate.is_file():
            return candidate
    if module.endswith(".py") or not module:
        raise UserError(
            f"{module or address} does not exist. Name a torch.export file, a model's folder, "
            "hf://ORG/NAME, or code as module:name or file.py:name."
        )
    folders, found = [".", *sys.path], None
    for part in module.split("."):
        found = PathFinder.find_spec(part, folders)
        folders = list(found.submodule_search_locations or ()) if found else []
    return Path(found.origin) if found and found.origin else None


def _module(name: str) -> ModuleType:
    is_file = name.endswith(".py")
    # As under `python file.py`, the code may import its neighbours.
    folder = str((Path(name).parent if is_file else Path()).resolve())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    if not is_file:
        return import_module(name)
    spec = spec_from_file_location(f"own_{Path(name).stem}", name)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def failure(what: str, error: Exception) -> UserError:
    """An exception from a user's code, in one line."""
    cause = str(error).strip().partition("\n")[0][:300]
    return UserError(f"{what} ({type(error).__name__}: {cause}).")


def load_address(address: str) -> Any:
    source_file(address)
    module_name, _, name = address.rpartition(":")
    try:
        module = _module(module_name)
    except Exception as error:
        raise failure(f"Cannot import {module_name}. Check its name and code", error) from error
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise UserError(unknown(f"name in {module_name}:", name, public))
    return getattr(module, name)
