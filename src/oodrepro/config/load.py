"""Defaults, then the preset, then the user's own keys."""

from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from oodrepro.config.base import Caps
from oodrepro.config.own import OwnDetectorSettings, OwnImages, OwnLoss, OwnModel
from oodrepro.config.settings import Settings
from oodrepro.core.errors import UserError, unknown

_FOLDERS = {"data_dir", "results_dir"}
# The keys inside each entry of a section whose entries the user names.
_NAMED_BY_USERS = {
    "caps": Caps.model_fields,
    "detectors": OwnDetectorSettings.model_fields,
    "losses": OwnLoss.model_fields,
    "negatives": OwnImages.model_fields,
    "classifiers": OwnModel.model_fields,
}


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = _merge(base[key], value)
        else:
            # Nested values from `--config` arrive as text, whatever they spell.
            merged[key] = None if value in ("null", "None") else value
    return merged


def _dotted_keys(tree: Mapping[str, Any], prefix: str = "") -> list[str]:
    keys = []
    for key, value in tree.items():
        keys.append(prefix + key)
        if isinstance(value, Mapping):
            keys += _dotted_keys(value, f"{prefix}{key}.")
    return keys


def _complaint(error: ErrorDetails, defaults: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error["loc"])).removesuffix(".[key]")
    if error["type"] == "extra_forbidden":
        parents = [str(name) for name in error["loc"][:-1]]
        section = defaults
        for above, name in pairwise(["", *parents]):
            section = section[name] if name in section else dict.fromkeys(_NAMED_BY_USERS[above])
        return unknown("setting", key, _dotted_keys(section, "".join(f"{p}." for p in parents)))
    if error["type"] == "literal_error":
        choices = [
            part.strip(" '") for part in error["ctx"]["expected"].replace(" or ", ",").split(",")
        ]
        return unknown(key, str(error["input"]), choices)
    shown = "" if isinstance(error["input"], Mapping) else f" is {error['input']!r}"
    return f"Setting '{key}'{shown}: {error['msg']}."


def with_folders_as_typed(config: Mapping[str, Any], words: Sequence[str]) -> dict[str, Any]:
    """`--config` has read these words as YAML, which turns some names into numbers."""
    typed = (word.removeprefix("--config=").partition("=") for word in words)
    return {**config, **{key: text for key, _, text in typed if key in _FOLDERS & config.keys()}}


def _layers(preset: str, presets: Path) -> list[dict[str, Any]]:
    """A preset's keys, after those of the one that it `extends`."""
    files = {path.stem: path for path in presets.glob("*.yaml")}
    if preset not in files:
        raise UserError(unknown("preset", preset, files))
    own = yaml.safe_load(files[preset].read_text(encoding="utf-8"))
    return [*_layers(own.pop("extends"), presets), own] if "extends" in own else [own]


def layered(*layers: Mapping[str, Any]) -> Settings:
    """The defaults, changed by each layer in turn."""
    defaults = Settings().model_dump()
    try:
        return Settings.model_validate(reduce(_merge, layers, defaults))
    except ValidationError as error:
        raise UserError("\n".join(_complaint(e, defaults) for e in error.errors())) from None


def load_settings(config: Mapping[str, Any], presets: Path) -> Settings:
    return layered(*_layers(str(config.get("preset", Settings().preset)), presets), config)
