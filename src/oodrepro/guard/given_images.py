"""Images as a service holds them: paths, encoded bytes, Pillow images, arrays or tensors."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.data import limits
from oodrepro.data.archives import Tree, file_member
from oodrepro.data.axes import as_batch, colours_last
from oodrepro.data.decoding import Encoded, UnreadableError, as_stored, in_rgb
from oodrepro.data.depth import Depth

logger = logging.getLogger(__name__)

GivenImage = str | PathLike[str] | bytes | BinaryIO | Image.Image | NDArray[Any] | Tensor

_ENCODED = (bytes, bytearray, memoryview)


def one_by_one(images: Any, labels: int | None) -> list[Any]:
    """Whether one image was given or many, for this many labels."""
    if isinstance(images, np.ndarray | Tensor):
        # An array of paths, or of images of several sizes.
        if isinstance(images, np.ndarray) and images.ndim == 1 and images.dtype.kind in "OU":
            return list(images)
        return list(images.reshape(as_batch(tuple(images.shape), labels, "The array")))
    is_single = isinstance(images, (str, Mapping, *_ENCODED)) or hasattr(images, "read")
    return list(images) if isinstance(images, Iterable) and not is_single else [images]


def _array(given: NDArray[Any] | Tensor, name: str) -> NDArray[Any]:
    if isinstance(given, Tensor):
        kind = torch.float32 if given.is_floating_point() else given.dtype
        given = given.detach().to("cpu", kind).numpy()
    if given.dtype.kind not in "buif":
        raise UserError(f"{name} holds {given.dtype}. Give uint8, uint16, or floats in [0, 1].")
    array = colours_last(given, name)
    limits.require_within(array.shape[0] * array.shape[1], limits.MAX_IMAGE_PIXELS, "pixels", name)
    return array


def _encoded(given: Any, name: str) -> Encoded:
    if isinstance(given, str | PathLike):
        if (path := Path(given)).is_dir():
            raise UserError(f"{path} is not a file. Name an image; `verify` takes a whole folder.")
        return Tree(path.parent).contents(file_member(path, Path(path.name)))
    if isinstance(given, np.ndarray | Tensor):
        return _array(given, name)
    if isinstance(given, Image.Image):
        return given
    contents = given.read(limits.MAX_MEMBER_BYTES + 1) if hasattr(given, "read") else given
    if not isinstance(contents, _ENCODED):
        raise UserError(
            f"{name} is of type {type(contents).__name__}. Give a path, a file's bytes, "
            "a Pillow image, an array or a tensor."
        )
    if len(contents) > limits.MAX_MEMBER_BYTES:
        raise UnreadableError(name, f"past the limit of {limits.MAX_MEMBER_BYTES:,} bytes")
    return bytes(contents)


def attempt(given: Any, position: int, depth: Depth) -> Image.Image | UnreadableError:
    """As `verify` would read it. A wrong type or shape is the caller's fault, and is raised."""
    name = str(given) if isinstance(given, str | PathLike) else f"Image {position}"
    try:
        return in_rgb(as_stored(_encoded(given, name), name), name, depth)
    except UnreadableError as error:
        logger.warning("%s is rejected, since it cannot be read (%s).", name, error.cause)
        return error
