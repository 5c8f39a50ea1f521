"""A detector that is a plain class: a user's, or one of pytorch-ood's."""

from collections.abc import Mapping
from math import prod
from typing import Any

from oodrepro.config.own import OwnDetectorSettings
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec
from oodrepro.core.errors import UserError
from oodrepro.methods.library import ADDRESS, FITTED_ON_VALIDATION, LIBRARY, SEARCHED

_MOST_COMBINATIONS = 1000


def own_detector(name: str, settings: Settings) -> OwnDetectorSettings | None:
    of_library = OwnDetectorSettings(code=ADDRESS + LIBRARY[name]) if name in LIBRARY else None
    return settings.own.detectors.get(name, of_library)


def searched(own: OwnDetectorSettings, settings: Settings) -> dict[str, list[Any]]:
    """The values to choose from, by setting."""
    usual: dict[str, list[Any]] = SEARCHED.get(own.code, {})
    found = {k: v for k, v in usual.items() if k not in own.settings}
    if settings.tune_on:
        found |= {k: v for k, v in own.settings.items() if isinstance(v, list) and v}
    if (count := prod(map(len, found.values()))) > _MOST_COMBINATIONS:
        raise UserError(
            f"The lists of {own.code} make {count:,} combinations, and each is fitted anew. "
            f"Shorten them to at most {_MOST_COMBINATIONS:,}."
        )
    return found


def validations_of(own: OwnDetectorSettings, settings: Settings) -> tuple[str, ...]:
    """As a method's record has them. `tune_on` then takes the place of any but `none`."""
    if own.tuned:
        return ("ood", "adversarial")
    return ("adversarial",) if searched(own, settings) else ("none",)


def learns_from_validation(spec: MethodSpec) -> bool:
    return spec.settings.get("code") in FITTED_ON_VALIDATION


def class_of(keywords: Mapping[str, Any]) -> str:
    """The detector of ours that runs it."""
    module_and_class = "search:Search" if "search" in keywords else "plugin:OwnDetector"
    return f"oodrepro.detectors.{module_and_class}"
