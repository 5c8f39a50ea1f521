"""A split that the user supplies as arrays: `x`, and `y` and `captions` where the set has them."""

import logging
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from oodrepro.core.errors import UserError
from oodrepro.core.storage import NPZ_DAMAGE
from oodrepro.data import limits
from oodrepro.data.axes import as_batch, colours_last
from oodrepro.data.catalogue import CAPTIONS_PER_IMAGE, DataSet
from oodrepro.data.images import ImageSource

logger = logging.getLogger(__name__)


@contextmanager
def _opened(path: Path) -> Iterator[NpzFile]:
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            limits.require_within(size, limits.MAX_UNPACKED_BYTES, "bytes", path)
            yield arrays
    except UserError:
        raise
    except NPZ_DAMAGE as error:
        raise UserError(
            f"{path} is damaged or not an .npz file ({error}). Save it again with numpy.savez."
        ) from error
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def read_npz(path: Path, entry: DataSet) -> ImageSource:
    with _opened(path) as arrays:
        x, side = _array(path, arrays, "x"), entry.side
        _require_some(path, x.size)
        if x.dtype != np.uint8:
            raise UserError(f"'x' in {path} is {x.dtype}. Save it as uint8, from 0 to 255.")
        if x.shape[1:] != (side, side, 3):
            form = f"N x {side} x {side} x 3"
            raise UserError(f"'x' in {path} has shape {x.shape}. Save it as {form}.")
        labels = captions = None
        if entry.captioned and "captions" in arrays:
            captions = _captions(path, _array(path, arrays, "captions"), len(x))
        if entry.labelled:
            labels = _labels(path, _array(path, arrays, "y"), len(x), entry.classes)
    return ImageSource(np.ascontiguousarray(x), labels, captions)


def stream_npz(path: Path, *, tell: bool = False) -> Iterator[NDArray[Any]]:
    """The images of `x`, as H x W x 3 or H x W, without holding them all.

    `tell` says so where three grey images could have been meant.
    """
    with _opened(path) as arrays:
        _require(path, arrays, "x")
        subject = f"'x' in {path}"
        with _array_file(arrays, "x") as (file, stored, by_column, dtype):
            _require_some(path, math.prod(stored))
            if dtype.kind not in "buif":
                raise UserError(f"{subject} is {dtype}. Save it as a plain array of numbers.")
            # N x D is more often flattened images than one grey image.
            if len(stored) < 3:
                raise UserError(f"{subject} has the shape {stored}. Save it as N x H x W x 3.")
            labels = _count_of_labels(arrays)
            count, *shape = as_batch(stored, labels, subject)
            if tell and labels is None and (count, len(stored), stored[0]) == (1, 3, 3):
                logger.warning(
                    "%s is read as one colour image. Save three grey ones as %s.",
                    *(subject, (*stored, 1)),
                )
            limits.require_within(count, limits.MAX_FILES, "images", path)
            pixels = math.prod(sorted(shape)[-2:])
            limits.require_within(pixels, limits.MAX_IMAGE_PIXELS, "pixels", path)
            size = math.prod(shape) * dtype.itemsize
            by_row = (np.frombuffer(file.read(size), dtype).reshape(shape) for _ in range(count))
            for image in arrays["x"].reshape(count, *shape) if by_column else by_row:
                yield colours_last(image, subject)


@contextmanager
def _array_file(
    arrays: NpzFile, key: str
) -> Iterator[tuple[IO[bytes], tuple[int, ...], bool, np.dtype[Any]]]:
    """Open at its first value, with its shape, whether it is stored by column, and its type."""
    assert arrays.zip
    with arrays.zip.open(f"{key}.npy") as file:
        short_header = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if short_header else npy.read_array_header_2_0
        yield file, *read_header(file)


def _count_of_labels(arrays: NpzFile) -> int | None:
    if "y" not in arrays.files:
        return None
    with _array_file(arrays, "y") as (_, shape, _, _):
        return shape[0] if shape else 1


def npz_labels(path: Path, count: int) -> NDArray[Any]:
    """Class indices or names."""
    with _opened(path) as arrays:
        y = _array(path, arrays, "y")
    if y.dtype.kind == "U" and y.shape == (count,):
        return y
    return _labels(path, y, count, classes=limits.MAX_CLASSES)


def _require(path: Path, arrays: Mapping[str, Any], key: str) -> None:
    if key not in arrays:
        raise UserError(
            f"{path} has no array '{key}', only {sorted(arrays)}. "
            "Save the images as 'x' and their class indices as 'y'."
        )


def _array(path: Path, arrays: Mapping[str, Any], key: str) -> NDArray[Any]:
    _require(path, arrays, key)
    try:
        return np.asarray(arrays[key])
    except (ValueError, MemoryError) as error:
        raise UserError(
            f"'{key}' in {path} holds Python objects or is damaged. "
            "Save it as a plain array of numbers or strings."
        ) from error


def _require_some(path: Path, size: int) -> None:
    if size == 0:
        raise UserError(f"{path} holds no images. Fill it or remove it.")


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
