"""The fixed values of Lee et al.'s protocol (2018), which DVN's baseline rows were measured under.

Sizes are in [0, 1] pixel units, or else in normalised ones: after the classifier has standardised
each colour.
"""

from collections.abc import Mapping
from typing import Any

from oodrepro.core.cells import ATTACKS

# The value of the setting `protocol`, and of that key in a cell's provenance.
LEE = "lee"

# KD+PU's sigma, in the units of the last hidden layer.
BANDWIDTHS = (0.1, 0.25, 0.5, 0.75, 1.0)

_FEWEST_VALIDATION_IMAGES = 100

_ATTACKS: dict[str, dict[str, float]] = {
    "fgsm": {"step": 0.05},
    "bim": {"step": 0.01, "steps": 6},
    "deepfool": {"steps": 5},
    "cw": {"learning_rate": 0.01, "steps": 100, "batch_size": 200},
}
# By classifier: how far DeepFool oversteps, and each attack's deviation for noisy copies.
_BY_CLASSIFIER = {
    ("cifar10", "densenet100"): (6, (0.0525, 0.0525, 0.026, 0.015)),
    ("cifar100", "densenet100"): (10, (0.02625, 0.02625, 0.0325, 0.012)),
    ("svhn", "densenet100"): (5, (0.0525, 0.0525, 0.064, 0.035)),
    ("cifar10", "resnet34"): (1.8, (0.0625, 0.065, 0.0625, 0.025)),
    ("cifar100", "resnet34"): (3, (0.03125, 0.0325, 0.0325, 0.025)),
    ("svhn", "resnet34"): (1, (0.0625, 0.065, 0.126, 0.05)),
}


def covers(in_dist: str, backbone: str) -> bool:
    return (in_dist, backbone) in _BY_CLASSIFIER


def is_followed(settings: Mapping[str, Any]) -> bool:
    """Whether these are the settings of a method or an attack under this protocol."""
    return settings.get("protocol") == LEE


def validation_limit(name: str, settings: Mapping[str, Any], tested: int | None) -> int | None:
    """Lee validates on a tenth. FGSM is cheap, and tunes the baselines, so it is never cut."""
    if not is_followed(settings) or name == "fgsm" or tested is None:
        return None
    return max(_FEWEST_VALIDATION_IMAGES, tested // 9)


def attack_settings(name: str, in_dist: str, backbone: str) -> dict[str, Any]:
    factor, deviations = _BY_CLASSIFIER[in_dist, backbone]
    return {
        "protocol": LEE,
        **_ATTACKS[name],
        **({"factor": factor} if name == "deepfool" else {}),
        "twin_deviation": deviations[ATTACKS.index(name)],
    }
