"""A method under one run's settings."""

from typing import Any

from oodrepro.config import lee
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec
from oodrepro.core.cells import Cell, is_adaptive
from oodrepro.core.code_keys import code_key
from oodrepro.methods.library import ADDRESS
from oodrepro.methods.method import Method
from oodrepro.methods.networks import training_spec
from oodrepro.methods.own import class_of, own_detector, searched
from oodrepro.methods.records import method_of
from oodrepro.methods.revisions import REVISIONS


def _suits_lee(method: Method, settings: Settings) -> bool:
    """A value of the user's own is in the general detector's units, and so rules Lee's out."""
    used, default = method.settings(settings), method.settings(Settings())
    return all(used[key] == default[key] for key in method.lee_settings)


def method_spec(
    name: str, in_dist: str, seed: int, settings: Settings, backbone: str = ""
) -> MethodSpec:
    if own := own_detector(name, settings):
        # A library's cells must not depend on whether it is installed.
        source = "" if own.code.startswith(ADDRESS) else code_key(own.code)
        search = searched(own, settings)
        fixed = {key: value for key, value in own.settings.items() if key not in search}
        keywords: dict[str, Any] = {"code": own.code, "settings": fixed, "source": source}
        keywords |= {"search": search} if search else {}
        return MethodSpec(detector=class_of(keywords), settings=keywords)
    method, verifier = method_of(Cell(in_dist, backbone, "", name, "")), None
    if method.verifier:
        verifier = training_spec(method.verifier, in_dist, "", seed, settings)
    detector, options = method.detector, method.settings(settings)
    if "remembered" in options:
        options |= {"remembered": settings.remembered_of(in_dist)}
    if (
        method.under_lee
        and settings.follows_lee(in_dist, backbone)
        and _suits_lee(method, settings)
    ):
        detector = method.under_lee
        options |= {"protocol": lee.LEE, **method.lee_settings}
    return MethodSpec(
        detector=f"oodrepro.detectors.{detector}", settings=options, verifier=verifier
    )


def revisions_of(cell: Cell, spec: MethodSpec, *, is_trained: bool) -> dict[str, int]:
    """Of all that enters a cell. A classifier that was trained elsewhere has none."""
    parts = [spec.detector.removeprefix("oodrepro.detectors."), spec.settings.get("code", "")]
    parts += sorted(cell.attacks())
    parts += [network.objective for network in method_of(cell).networks[not is_trained :]]
    parts += ["restarted_pgd", cell.negative] * is_adaptive(cell.negative)
    return {part: REVISIONS[part] for part in parts if part in REVISIONS}
