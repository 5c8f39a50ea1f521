"""From image files to arrays of bytes."""

from collections.abc import Callable
from io import BytesIO
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from oodrepro.data import limits
from oodrepro.data.archives import Tree, is_image, numeric_order
from oodrepro.errors import UserError
from oodrepro.progress import progress


class ImageSizeError(ValueError):
    """An image of the wrong size for its set. The reader adds the file's name."""


def decode(contents: bytes) -> Image.Image:
    """An upright 8-bit RGB image."""
    with Image.open(BytesIO(contents)) as stored:
        if stored.width * stored.height > limits.MAX_IMAGE_PIXELS:
            raise ImageSizeError(f"past the limit of {limits.MAX_IMAGE_PIXELS:,} pixels")
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips at 255, which turns nearly every pixel white.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def centre_square(image: Image.Image, side: int) -> Image.Image:
    """The largest square at the centre, resized with antialiasing."""
    return ImageOps.fit(image, (side, side), Image.Resampling.BICUBIC)


def read_images(
    tree: Tree, shape: Callable[[Image.Image], Image.Image], below: str = ""
) -> tuple[list[PurePosixPath], NDArray[np.uint8]]:
    """The names and pixels of the images in a tree, or in its folder `below`, in numeric order."""
    images: dict[PurePosixPath, NDArray[np.uint8]] = {}
    files = tree.read(lambda name: is_image(name) and name.is_relative_to(below))
    for name, contents in progress(files, f"Reading {tree.path.name}"):
        try:
            images[name] = np.asarray(shape(decode(contents)))
        except UnidentifiedImageError as error:
            raise _unusable(tree, name, "not an image") from error
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise _unusable(tree, name, error) from error
    if not images:
        raise UserError(f"{tree.describe(below)} holds no images. Put the set's images there.")
    names = sorted(images, key=numeric_order)
    return names, np.stack([images[name] for name in names])


def _unusable(tree: Tree, name: PurePosixPath, cause: object) -> UserError:
    return UserError(f"Cannot use {tree.describe(name)} ({cause}). Replace or remove it.")
