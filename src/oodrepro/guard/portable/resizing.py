"""How images are brought to a shape, told so that Pillow alone can follow it.

Libraries spell this in many ways, so it is read from what they do.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from oodrepro.core.errors import UserError
from oodrepro.data.pixels import Framed, Shape, fitted

_FILTERS = ("BICUBIC", "BILINEAR", "LANCZOS", "NEAREST")
_ROUNDINGS: dict[str, Callable[[float], int]] = {"even": round, "down": math.floor}
_KEEPS: dict[str, Callable[[float, float], float]] = {"cover": min, "inside": max}
# How far a side may be enlarged before the crop, and the pixels by which its estimate may be off.
_MOST_ZOOM, _DOUBT = 4, 2
# In grey levels. torchvision rounds otherwise than Pillow.
_MEAN_ERROR = 0.5
# So many margins show how a crop is rounded, the large ones how an image is shrunk, and the
# thin ones which of its sides decides.
_SIZES = (*((59, side) for side in range(61, 93)), (83, 59), (300, 411), (509, 380))
_SIZES += ((300, 61), (61, 300))


class Resizing(NamedTuple):
    width: int
    height: int
    filter: str = "BICUBIC"
    # Before a crop at the centre: the shorter side's length, or the width and the height.
    # Without it, the largest part at the centre is resized.
    first: int | tuple[int, int] | None = None
    # Of the crop's corner.
    rounding: str = "even"
    # Whether an image keeps its proportions, and so covers that width and height or lies inside.
    keep: str | None = None
    # Of whatever the crop takes from beyond the image.
    fill: tuple[int, ...] = (0, 0, 0)

    def _size(self, width: int, height: int) -> tuple[int, int]:
        assert self.first
        if isinstance(self.first, int):
            shorter = min(width, height)
            return self.first * width // shorter, self.first * height // shorter
        if self.keep is None:
            return self.first
        ratio = _KEEPS[self.keep](width / self.first[0], height / self.first[1])
        return round(width / ratio), round(height / ratio)

    def of(self, image: Image.Image) -> Image.Image:
        image = image.resize(self._size(*image.size), Image.Resampling[self.filter])
        spare = (image.width - self.width) / 2, (image.height - self.height) / 2
        left, top = (_ROUNDINGS[self.rounding](each) if each > 0 else int(each) for each in spare)
        canvas = Image.new("RGB", (self.width, self.height), self.fill)
        canvas.paste(image, (-left, -top))
        return canvas


def _likely_sides(shape: Shape) -> Iterator[range]:
    """The width and the height before the crop, from how steep two ramps come out."""
    ramps = np.meshgrid(*((np.arange(2 * side) + 0.5) * 255 / (2 * side) for side in shape[::-1]))
    image = Image.fromarray(np.dstack([*ramps, ramps[0]]).round().astype(np.uint8))
    framed = fitted(image, shape)
    for line in (framed[shape.height // 2, :, 0], framed[:, shape.width // 2, 1]):
        middle = line[len(line) // 4 : -len(line) // 4]
        slope = np.polyfit(np.arange(len(middle)), middle, 1)[0]
        side = round(255 / max(slope, 255 / (_MOST_ZOOM * len(line))))
        yield range(max(1, side - _DOUBT), side + _DOUBT + 1)


def resizing_of(shape: Shape) -> dict[str, Any]:
    plain = Resizing(shape.width, shape.height)
    if not isinstance(shape, Framed):
        return plain._asdict()
    random = np.random.default_rng(0)
    images = [Image.fromarray(random.integers(0, 256, (*size, 3), np.uint8)) for size in _SIZES]
    wanted = [fitted(image, shape).astype(float) for image in images]
    # A black strip leaves the corner black, unless it is padded with another colour.
    fill = tuple(fitted(Image.new("RGB", (400, 20)), shape)[0, 0].tolist())
    widths, heights = _likely_sides(shape)
    shorter = min(widths, heights, key=min)
    firsts: list[Any] = [*product(shorter, [None])]
    firsts += product(product(widths, heights), [None, *_KEEPS])
    for name, (first, keep), rounding in product(_FILTERS, firsts, _ROUNDINGS):
        tried = Resizing(shape.width, shape.height, name, first, rounding, keep, fill)
        pairs = zip(images, wanted, strict=True)
        if all(np.abs(tried.of(image) - pixels).mean() < _MEAN_ERROR for image, pixels in pairs):
            return tried._asdict()
    raise UserError(
        "The model's library prepares an image in a way that is no resizing, cropping or padding "
        "by Pillow. Wrap the model in a function, give that as file.py:name, and fit again."
    )
