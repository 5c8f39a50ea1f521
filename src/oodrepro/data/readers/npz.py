"""A split that the user supplies as arrays: `x`, and `y` and `captions` where the set has them."""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from oodrepro.data import limits
from oodrepro.data.catalogue import CAPTIONS_PER_IMAGE, DataSet
from oodrepro.data.images import ImageSet
from oodrepro.errors import UserError


def read_npz(path: Path, entry: DataSet) -> ImageSet:
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            limits.require_within(size, limits.MAX_UNPACKED_BYTES, "bytes", path)
            return _image_set(path, arrays, entry)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(
            f"{path} is damaged or not an .npz file ({error}). Save it again with numpy.savez."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def _image_set(path: Path, arrays: Mapping[str, Any], entry: DataSet) -> ImageSet:
    images = _images(path, _array(path, arrays, "x"), entry.side)
    labels = captions = None
    if entry.captioned and "captions" in arrays:
        captions = _captions(path, _array(path, arrays, "captions"), len(images))
    if entry.labelled:
        labels = _labels(path, _array(path, arrays, "y"), len(images), entry.classes)
    return ImageSet(images, labels, captions)


def _array(path: Path, arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
    if key not in arrays:
        raise UserError(
            f"{path} has no array '{key}', only {sorted(arrays)}. "
            "Save the images as 'x' and their class indices as 'y'."
        )
    try:
        return np.asarray(arrays[key])
    except (ValueError, MemoryError) as error:
        raise UserError(
            f"'{key}' in {path} holds Python objects or is damaged. "
            "Save it as a plain array of numbers or strings."
        ) from error


def _images(path: Path, x: NDArray[Any], side: int) -> NDArray[np.uint8]:
    if x.size == 0:
        raise UserError(f"{path} holds no images. Fill it or remove it.")
    if x.dtype != np.uint8:
        raise UserError(f"'x' in {path} is {x.dtype}. Save it as uint8, from 0 to 255.")
    if x.shape[1:] != (side, side, 3):
        raise UserError(f"'x' in {path} has shape {x.shape}. Save it as N x {side} x {side} x 3.")
    return np.ascontiguousarray(x)


def _labels(path: Path, y: NDArray[Any], count: int, classes: int) -> NDArray[np.int64]:
    if not np.issubdtype(y.dtype, np.integer):
        raise UserError(f"'y' in {path} is {y.dtype}. Save it as integer class indices.")
    # Keras and MATLAB keep labels as a column.
    if y.shape not in {(count,), (count, 1)}:
        raise UserError(f"'y' in {path} has shape {y.shape}. Give each of {count} images a label.")
    if y.min() < 0 or y.max() >= classes:
        raise UserError(
            f"'y' in {path} runs from {y.min()} to {y.max()}. "
            f"Number the classes from 0 to {classes - 1}."
        )
    return y.ravel().astype(np.int64)


def _captions(path: Path, captions: NDArray[Any], count: int) -> NDArray[np.str_]:
    if captions.dtype.kind != "U" or captions.shape != (count, CAPTIONS_PER_IMAGE):
        raise UserError(
            f"'captions' in {path} is {captions.dtype} of shape {captions.shape}. "
            f"Save it as {count} x {CAPTIONS_PER_IMAGE} strings."
        )
    lengths = np.strings.str_len(np.strings.strip(captions))
    if lengths.min() == 0:
        image = lengths.min(axis=1).argmin()
        raise UserError(f"Image {image} in {path} has an empty caption. Fill it in.")
    limits.require_within(
        int(lengths.max()), limits.MAX_CAPTION_CHARACTERS, "characters", f"A caption in {path}"
    )
    return captions
