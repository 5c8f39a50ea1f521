"""One split of one set, from wherever it can be had."""

from pathlib import Path

import numpy as np

from oodrepro.core.errors import UserError
from oodrepro.data import sources
from oodrepro.data.archives import Tree
from oodrepro.data.catalogue import DataSet, OfficialFile, data_set
from oodrepro.data.download import DownloadError, download, require_official
from oodrepro.data.images import ImageSource
from oodrepro.data.pixels import read_squares
from oodrepro.data.readers.captioned import read_cub, read_flowers, read_scenes
from oodrepro.data.readers.npz import read_npz
from oodrepro.data.readers.official import (
    read_cifar,
    read_odin,
    read_rebuilt,
    read_smooth,
    read_svhn,
    read_tinyimagenet,
)


def noise_set(entry: DataSet) -> ImageSource:
    """NumPy freezes the legacy generator, so every release draws the same images."""
    uniform = entry.name == "uniform_noise"
    random = np.random.RandomState(1 if uniform else 2)
    images = np.empty((entry.sizes["test"], entry.side, entry.side, 3), np.uint8)
    for image in images:
        drawn = random.uniform(0, 1, image.shape) if uniform else random.normal(0.5, 1, image.shape)
        image[...] = np.rint(255 * drawn.clip(0, 1))
    return ImageSource(images)


def prepare(name: str, split: str, data_dir: Path, *, offline: bool) -> ImageSource:
    """Read the user's `.npz`, or else the official form, which is downloaded if it is absent."""
    entry = data_set(name)
    if split not in entry.sizes:
        raise UserError(f"{name} has no split '{split}'. Choose from: {', '.join(entry.sizes)}.")
    if (offline or not entry.files) and not sources.is_available(name, split, data_dir):
        cause = ", and the run is offline" if entry.files else ""
        raise UserError(f"{name} is not in {data_dir}{cause}. {sources.how_to_get(name, data_dir)}")
    if (supplied := sources.npz_path(name, split, data_dir)).is_file():
        return read_npz(supplied, entry)
    if entry.toy:
        # scikit-learn takes longer to import than most sets take to read.
        from oodrepro.data.toys import toy_set

        return toy_set(entry, split)
    if entry.generated:
        return noise_set(entry)
    if name == sources.SCENES:
        return read_scenes(Tree(data_dir / name), entry.side)
    return _read_official(entry, split, data_dir)


def _read_official(entry: DataSet, split: str, data_dir: Path) -> ImageSource:
    files = sources.official_files(entry, split)
    paths = [_checked_path(entry, file, data_dir) for file in files]
    if entry.name == "svhn":
        return read_svhn(paths[0])
    tree = Tree(paths[0]) if paths[0].is_dir() else Tree(paths[0], inside=files[0].folder or "")
    captions = sources.captions_folder(entry.name, data_dir)
    match entry.name:
        case "cifar10" | "cifar100":
            return read_cifar(tree, entry.name, split)
        case "tinyimagenet":
            return read_tinyimagenet(tree, split, entry.side)
        case "tinyimagenet_rebuilt":
            return read_rebuilt(tree, entry.side)
        case "tinyimagenet_smooth":
            return read_smooth(tree, entry.side, entry.sizes[split])
        case "cub200":
            return read_cub(tree, captions, entry.side)
        case "flowers102":
            return read_flowers(tree, paths[1], captions, entry.side)
        case "coco":
            return ImageSource(read_squares(tree, entry.side)[1])
        case _:
            return read_odin(tree)


def _checked_path(entry: DataSet, file: OfficialFile, data_dir: Path) -> Path:
    if found := sources.find_official(entry, file, data_dir):
        if found.is_file():
            require_official(found, file)
        return found
    try:
        return download(file, data_dir / entry.name)
    except DownloadError as error:
        raise UserError(f"{error} {sources.how_to_get(entry.name, data_dir)}") from error
