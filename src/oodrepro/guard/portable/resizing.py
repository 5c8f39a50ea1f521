"""How images are brought to a shape, told so that Pillow alone can follow it.

Libraries spell this in many ways, so it is read from what they do.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from oodrepro.core.errors import UserError
from oodrepro.data.pixels import Framed, Shape, fitted

_FILTERS = ("BICUBIC", "BILINEAR", "LANCZOS", "NEAREST")
_ROUNDINGS: dict[str, Callable[[float], int]] = {"even": round, "down": math.floor}
# In grey levels. torchvision rounds otherwise than Pillow.
_MEAN_ERROR = 0.5
# So many margins show how a crop is rounded, and the large ones how an image is shrunk.
_SIZES = (*((59, side) for side in range(61, 93)), (83, 59), (300, 411), (509, 380))


class Resizing(NamedTuple):
    width: int
    height: int
    filter: str = "BICUBIC"
    # Before a crop at the centre: the shorter side's length, or the width and the height.
    # Without it, the largest part at the centre is resized.
    first: int | tuple[int, int] | None = None
    # Of the crop's corner.
    rounding: str = "even"

    def of(self, image: Image.Image) -> Image.Image:
        size, shorter = self.first, min(image.size)
        if isinstance(size, int):
            size = size * image.width // shorter, size * image.height // shorter
        assert size
        image, rounded = (
            image.resize(size, Image.Resampling[self.filter]),
            _ROUNDINGS[self.rounding],
        )
        left, top = rounded((size[0] - self.width) / 2), rounded((size[1] - self.height) / 2)
        return image.crop((left, top, left + self.width, top + self.height))


def resizing_of(shape: Shape) -> dict[str, Any]:
    plain = Resizing(shape.width, shape.height)
    if not isinstance(shape, Framed):
        return plain._asdict()
    random = np.random.default_rng(0)
    images = [Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)) for size in _SIZES]
    wanted = [fitted(image, shape).astype(float) for image in images]
    sides = range(max(shape), 2 * max(shape))
    firsts = [(shape.width, shape.height), *(each for n in sides for each in (n, (n, n)))]
    for name, first, rounding in product(_FILTERS, firsts, _ROUNDINGS):
        tried = plain._replace(filter=name, first=first, rounding=rounding)
        pairs = zip(images, wanted, strict=True)
        if all(np.abs(tried.of(image) - pixels).mean() < _MEAN_ERROR for image, pixels in pairs):
            return tried._asdict()
    raise UserError(
        "The model's library does more to an image than resize it and crop its centre. "
        "Wrap the model in a function, give that as file.py:name, and fit again."
    )
