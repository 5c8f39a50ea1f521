"""Images of any size, as arrays of bytes of one shape."""

from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from oodrepro.core.cells import BENCHMARK_SIDE
from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress
from oodrepro.data.archives import Tree, numeric_order
from oodrepro.data.decoding import as_stored, blaming, in_rgb
from oodrepro.data.formats import is_image

SMALLEST_SIDE = 8
_THINNEST = 100

NamedImages = tuple[list[PurePosixPath], NDArray[np.uint8]]


class Shape(NamedTuple):
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.height} x {self.width}"

    @property
    def area(self) -> int:
        return self.height * self.width

    def within(self, side: int) -> "Shape":
        """The same proportions, with no more pixels than a square of `side`."""
        scale = min(1, side / self.area**0.5)
        return Shape(*(max(SMALLEST_SIDE, round(scale * length)) for length in self))


class Framed(Shape):
    """A model's input, with that model's own way to cut and resize an image to it.

    It equals no other shape, since the same image gives other pixels under it.
    """

    frame: Callable[[Image.Image], NDArray[np.uint8]]

    @classmethod
    def by(
        cls, frame: Callable[[Image.Image], NDArray[np.uint8]], height: int, width: int
    ) -> "Framed":
        # torch.export rebuilds a module's named tuples from their class and their fields alone.
        own: type[Framed] = type(cls.__name__, (cls,), {"frame": staticmethod(frame)})
        return own(height, width)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Framed) and self.frame is other.frame

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(tuple(self))


BENCHMARK_SHAPE = Shape(BENCHMARK_SIDE, BENCHMARK_SIDE)


def fitted(image: Image.Image, shape: Shape) -> NDArray[np.uint8]:
    """Framed as a model asks, or else the largest part of these proportions at the centre."""
    # Framing enlarges a thin strip whole, which could fill the memory.
    if isinstance(shape, Framed) and max(image.size) <= _THINNEST * min(image.size):
        return shape.frame(image)
    return np.asarray(ImageOps.fit(image, shape[::-1], Image.Resampling.BICUBIC))


def centre_square(image: Image.Image, side: int) -> Image.Image:
    """The largest square at the centre, resized with antialiasing."""
    return ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)


def read_images(
    tree: Tree, shape: Callable[[Image.Image], Image.Image], below: str = ""
) -> NamedImages:
    """The names and pixels of the images in a tree, or in its folder `below`, in numeric order.

    `shape` may refuse an image with a `ValueError`, to which the name is added.
    """
    images: dict[PurePosixPath, NDArray[np.uint8]] = {}
    files = tree.read(lambda name: is_image(name) and name.is_relative_to(below))
    for name, contents in progress(files, f"Reading {tree.path.name}"):
        with blaming(where := tree.describe(name)):
            images[name] = np.asarray(shape(in_rgb(as_stored(contents, where), where, {})))
    if not images:
        raise UserError(f"{tree.describe(below)} holds no images. Put the set's images there.")
    names = sorted(images, key=numeric_order)
    return names, np.stack([images[name] for name in names])


def read_squares(tree: Tree, side: int, below: str = "") -> NamedImages:
    return read_images(tree, lambda image: centre_square(image, side), below)
