"""The sets of small images, each as its authors publish it."""

import hashlib
import pickle
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from scipy.io import loadmat

from oodrepro.core.errors import UserError
from oodrepro.data.archives import Tree
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import read_images, read_squares

# Each batch is a pickle, and is loaded only if it has its official md5.
BATCHES = {
    ("cifar10", "train"): {
        "data_batch_1": "c99cafc152244af753f735de768cd75f",
        "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
        "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
        "data_batch_4": "634d18415352ddfa80567beed471001a",
        "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
    },
    ("cifar10", "test"): {"test_batch": "40351d587109b95175f43aff81a1287e"},
    ("cifar100", "train"): {"train": "16019d7e3df5f24257cddd939b257f8d"},
    ("cifar100", "test"): {"test": "f0ef6b0ae62326f3e7ffdfab6717acfc"},
}
_LABEL_KEYS = {"cifar10": "labels", "cifar100": "fine_labels"}


def read_cifar(tree: Tree, name: str, split: str) -> ImageSource:
    md5s = BATCHES[name, split]
    files = {str(path): contents for path, contents in tree.read(lambda path: str(path) in md5s)}
    batches = [_checked_batch(tree, files, batch, md5) for batch, md5 in md5s.items()]
    planes = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
    labels = np.concatenate([batch[_LABEL_KEYS[name]] for batch in batches])
    return ImageSource(np.ascontiguousarray(planes.transpose(0, 2, 3, 1)), labels.astype(np.int64))


def _checked_batch(tree: Tree, files: dict[str, bytes], batch: str, md5: str) -> Any:
    if batch not in files:
        raise tree.missing(batch)
    if hashlib.md5(files[batch], usedforsecurity=False).hexdigest() != md5:
        raise UserError(
            f"{tree.describe(batch)} is not the official file. Extract the official archive again."
        )
    return pickle.loads(files[batch], encoding="latin1")


def read_svhn(path: Path) -> ImageSource:
    arrays = loadmat(path)
    # The file labels the digit zero as 10.
    labels = arrays["y"].ravel().astype(np.int64) % 10
    return ImageSource(np.ascontiguousarray(arrays["X"].transpose(3, 0, 1, 2)), labels)


_SIDE = 32
_CROP_SET_SIDE = 36


def read_odin(tree: Tree) -> ImageSource:
    """The negatives that Liang et al. prepared from iSUN, Tiny-ImageNet and LSUN."""
    return ImageSource(read_images(tree, _centre_crop)[1])


def _centre_crop(image: Image.Image) -> Image.Image:
    if image.size not in {(_SIDE, _SIDE), (_CROP_SET_SIDE, _CROP_SET_SIDE)}:
        raise ValueError(f"{image.width}x{image.height}, not the official 32x32 or 36x36")
    margin = (image.width - _SIDE) // 2
    return image.crop((margin, margin, margin + _SIDE, margin + _SIDE))


def read_tinyimagenet(tree: Tree, split: str, side: int) -> ImageSource:
    """As an in-distribution set. Its test images have no labels, so `val` tests."""
    synsets = sorted(tree.read_one("wnids.txt").decode().split())
    label_of = {synset: label for label, synset in enumerate(synsets)}
    names, images = read_squares(tree, side, below="train" if split == "train" else "val")
    if split == "train":
        synset_of = {name.name: name.parts[1] for name in names}
    else:
        rows = map(str.split, tree.read_one("val/val_annotations.txt").decode().splitlines())
        synset_of = {row[0]: row[1] for row in rows if len(row) > 1}
    for name in names:
        if synset_of.get(name.name) not in label_of:
            raise UserError(
                f"{tree.describe(name)} has no class. Extract the official archive again."
            )
    return ImageSource(images, np.array([label_of[synset_of[n.name]] for n in names], np.int64))


def read_rebuilt(tree: Tree, side: int) -> ImageSource:
    """The unlabelled test images, made as rough as the sets that Liang et al. resized."""

    def roughened(image: Image.Image) -> Image.Image:
        small = image.resize((side, side), Image.Resampling.NEAREST)
        small.save(stored := BytesIO(), "JPEG", quality=75)
        return Image.open(stored)

    return ImageSource(read_images(tree, roughened, below="test")[1])


def read_smooth(tree: Tree, side: int, count: int) -> ImageSource:
    """The first of the same images, resized with antialiasing."""

    def smoothed(image: Image.Image) -> Image.Image:
        return image.resize((side, side), Image.Resampling.BILINEAR)

    return ImageSource(read_images(tree, smoothed, below="test")[1][:count])
