"""Settings that suit a user's images, however many and however large."""

from typing import Any

from oodrepro.adapters.hub.encoder import encoder_address
from oodrepro.config.load import layered
from oodrepro.config.settings import Settings
from oodrepro.core.errors import UserError
from oodrepro.data.classes import FEWEST_IMAGES
from oodrepro.data.collection import Location
from oodrepro.data.pixels import SMALLEST_SIDE, Shape

# The name of a user's in-distribution set.
IMAGES = "own_images"
# Larger images are shrunk to this for a model, unless it or the user asks for more.
MODEL_SIDE = 224
LARGEST_SIDE = 1024

# Half of them give the p-values, and it takes 19 to reach 0.05.
FEWEST_HELD_OUT = 40
# A pretrained verifier spends none of them.
FEWEST_FOR_AN_ENCODER = 40
# A few minutes of training on two cores.
_IMAGES_SEEN = 90_000
_FEWEST_EPOCHS, _MOST_EPOCHS = 3, 60
# Narrow enough to train on a CPU.
_NETWORKS = {
    "dvn": {
        "recipe": {"width": 0.25, "learning_rate": 0.002},
        "network": {"prior_recipe": {"epochs": 5}},
    },
    "feature_verifier": {"recipe": {"width": 0.25, "shift": 2}},
    "glow": {"recipe": {"width": 0.125, "learning_rate": 0.003}, "network": {"depth": 6}},
    "pixelcnn": {
        "recipe": {"width": 0.125, "learning_rate": 0.005},
        "network": {"layers": 5, "mixtures": 3},
    },
}


def _between(low: int, value: int, high: int) -> int:
    return max(low, min(value, high))


def model_shape(size: int | None, exported: Shape | None, usual: Shape) -> Shape:
    if size is None:
        return exported or usual.within(MODEL_SIDE)
    if not SMALLEST_SIDE <= size <= LARGEST_SIDE:
        raise UserError(f"The size is {size}. Choose one from {SMALLEST_SIDE} to {LARGEST_SIDE}.")
    if exported and tuple(exported) != (size, size):
        raise UserError(f"The model was made for images of {exported}. Leave the size out.")
    return exported or Shape(size, size)


def encoder_setting(encoder: Location | None) -> dict[str, Any]:
    return {} if encoder is None else {"encoder": encoder_address(encoder)}


def held_out_of(count: int) -> int:
    return _between(FEWEST_HELD_OUT, count // 8, 2500)


def settings_for(count: int, epochs: int | None, **others: Any) -> Settings:
    """For `count` training images."""
    count = max(count, FEWEST_IMAGES)
    held_out = held_out_of(count)
    trained = count - held_out
    if epochs is None:
        epochs = _between(_FEWEST_EPOCHS, _IMAGES_SEEN // trained, _MOST_EPOCHS)
    # Whether a mirrored image keeps its class is unknown.
    recipe = {"epochs": epochs, "batch_size": _between(16, trained // 20, 64), "flip": False}
    references = min(100, trained)
    config = {
        **{key: {"recipe": recipe} for key in _NETWORKS},
        "knn": {"neighbours": _between(1, trained // 50, 50)},
        "lid": {"references": references, "neighbours": list(range(10, references, 10))},
        "vim": {"centred": True},
        "splits": {"held_out": held_out},
    }
    return layered(_NETWORKS, config, others)
