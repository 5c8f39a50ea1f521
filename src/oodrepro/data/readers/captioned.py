"""The sets of caption verification, with Reed et al.'s captions where the user has them."""

import re
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.io import loadmat

from oodrepro.core.errors import UserError
from oodrepro.data import limits
from oodrepro.data.archives import Tree
from oodrepro.data.catalogue import CAPTIONS_PER_IMAGE
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import centre_square, read_images, read_squares


def read_cub(tree: Tree, captions: Path, side: int) -> ImageSource:
    names, images = read_squares(tree, side)
    labels = _indices(tree, names, r"([0-9]{3})\.[^/]+/[^/]+", count=200)
    return ImageSource(images, labels, _read_captions(captions, names))


def read_flowers(tree: Tree, label_file: Path, captions: Path, side: int) -> ImageSource:
    names, images = read_squares(tree, side)
    labels = loadmat(label_file)["labels"].ravel().astype(np.int64) - 1
    positions = _indices(tree, names, r"image_([0-9]{5})\.jpg", count=len(labels))
    return ImageSource(images, labels[positions], _read_captions(captions, names))


def _indices(tree: Tree, names: list[PurePosixPath], pattern: str, count: int) -> NDArray[np.int64]:
    """The number from 1 to `count` that each path carries, less one."""
    numbers = []
    for name in names:
        match = re.fullmatch(pattern, str(name))
        if not match or not 1 <= int(match[1]) <= count:
            raise UserError(f"{tree.describe(name)} is not part of the official set. Remove it.")
        numbers.append(int(match[1]))
    return np.array(numbers, np.int64) - 1


def _read_captions(folder: Path, images: list[PurePosixPath]) -> NDArray[np.str_] | None:
    if not folder.is_dir():
        return None
    files = Tree(folder).read(lambda name: name.suffix == ".txt")
    by_image = {name.stem: (folder / name, contents) for name, contents in files}
    for image in images:
        if image.stem not in by_image:
            raise UserError(
                f"{folder} has no <class>/{image.stem}.txt. Copy the whole folder of captions."
            )
    return np.array([_captions_in(*by_image[image.stem]) for image in images])


def _captions_in(path: Path, contents: bytes) -> list[str]:
    lines = (line.strip() for line in contents.decode("utf-8-sig", errors="replace").split("\n"))
    captions = [line for line in lines if line][:CAPTIONS_PER_IMAGE]
    if len(captions) < CAPTIONS_PER_IMAGE:
        raise UserError(
            f"{path} has {len(captions)} captions. It needs {CAPTIONS_PER_IMAGE}, one on each line."
        )
    longest = max(map(len, captions))
    limits.require_within(
        longest, limits.MAX_CAPTION_CHARACTERS, "characters", f"A caption in {path}"
    )
    return captions


def read_scenes(tree: Tree, side: int) -> ImageSource:
    return ImageSource(read_images(tree, partial(_shrunk, side=side))[1])


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    # An enlarged image would give itself away by its blur.
    if min(image.size) < side:
        raise ValueError(f"{image.width}x{image.height}, smaller than {side}x{side}")
    return centre_square(image, side)
