"""From a file's bytes or an array to an upright image in 8-bit RGB."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from oodrepro.core.errors import UserError
from oodrepro.data import limits
from oodrepro.data.depth import Depth, in_8_bits
from oodrepro.data.formats import RAW, foreign_format, why_unidentified

# A file's contents, a Pillow image, or an array of H x W x 3 or H x W.
Encoded = bytes | Image.Image | NDArray[Any]
# An array where there are more than 8 bits.
Pixels = Image.Image | NDArray[Any]

_NATIVE_ORDER = sys.byteorder[0].upper()
# Values of TIFF's tags.
_PREVIEW, _SIGNED = 1, 2


class UnreadableError(UserError):
    """One image cannot be used, though the others of its set may."""

    def __init__(self, name: object, cause: object) -> None:
        super().__init__(f"Cannot use {name} ({cause}). Replace or remove it.")
        self.cause = str(cause)


@contextmanager
def blaming(name: object) -> Iterator[None]:
    """Pillow's decoders answer damage with errors of nearly every type."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UnreadableError(name, getattr(error, "strerror", None) or error) from error


def _opened(contents: bytes, name: object = "") -> ImageFile.ImageFile:
    named = foreign_format(PurePath(str(name)))
    # Pillow would take most of these for a TIFF, and read the preview.
    if named == RAW:
        raise ValueError(why_unidentified(b"", named))
    try:
        # Pillow's warning about a huge image would precede the refusal.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            return Image.open(BytesIO(contents))
    except UnidentifiedImageError as error:
        raise ValueError(why_unidentified(contents, named)) from error


def _deep_colour(image: Image.Image) -> str | None:
    """The raw mode of a file with 16 bits to a colour, which Pillow has not yet cut to 8."""
    if image.mode not in ("RGB", "RGBA") or not (tiles := getattr(image, "tile", None)):
        return None
    tags = getattr(image, "tag_v2", {})
    if tags.get(ExifTags.Base.PlanarConfiguration) == 2 and 16 in tags[ExifTags.Base.BitsPerSample]:
        raise ValueError("its 16-bit colours lie in separate planes; save it interleaved")
    options = tiles[0].args
    if tiles[0].codec_name == "ppm" and options == ("RGB", 65535):
        return "RGB;16B"
    mode = str(options[0] if isinstance(options, tuple) else options)
    return mode if mode[:-1].endswith(";16") else None


def _all_16_bits(image: ImageFile.ImageFile, mode: str) -> NDArray[Any]:
    """Pillow keeps each value's high byte. Told the other byte order, it keeps the low one."""
    assert image.fp
    image.fp.seek(0)
    contents = image.fp.read()

    def read_as(mode: str) -> NDArray[Any]:
        again = _opened(contents)
        again.seek(image.tell())
        for index, tile in enumerate(again.tile):
            if tile.codec_name == "ppm":
                again.tile[index] = tile._replace(codec_name="raw", args=mode)
            else:
                options = (mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode
                again.tile[index] = tile._replace(args=options)
        return np.asarray(ImageOps.exif_transpose(again)).astype(np.uint16)

    if mode.startswith("LA"):
        four_bytes = read_as("RGBA")
        return np.asarray(four_bytes[..., 0] << 8 | four_bytes[..., 1])
    other = "B" if mode[-1].replace("N", _NATIVE_ORDER) == "L" else "L"
    return np.asarray(read_as(mode) << 8 | read_as(mode[:-1] + other))[..., :3]


def _frames(image: Image.Image) -> int:
    """Without previews: a camera's JPEG and a TIFF may hold smaller forms of the one picture."""
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    if count == 1 or not isinstance(image, TiffImageFile):
        return count
    if image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW:
        raise ValueError("it starts with a preview; save the picture alone")
    kinds = [
        image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) for _ in ImageSequence.Iterator(image)
    ]
    image.seek(0)
    return sum(not kind & _PREVIEW for kind in kinds)


def _is_inverted(image: Image.Image) -> bool:
    """Whether a TIFF's white is zero. Pillow minds that only up to 8 bits."""
    tags = getattr(image, "tag_v2", {})
    if image.mode == "L" and _SIGNED in tags.get(ExifTags.Base.SampleFormat, ()):
        raise ValueError("its bytes are signed; save it unsigned")
    if tags.get(ExifTags.Base.PhotometricInterpretation) != 0 or image.mode[0] not in "IF":
        return False
    if not image.mode.startswith("I;16"):
        raise ValueError("it is inverted, and its range is unknown; save it in 16 bits")
    return True


def _as_stored(encoded: Encoded, name: object) -> Pixels:
    if isinstance(encoded, np.ndarray):
        values = encoded * np.uint8(255) if encoded.dtype == bool else encoded
        return Image.fromarray(values) if values.dtype == np.uint8 else values
    stored = _opened(encoded, name) if isinstance(encoded, bytes) else encoded
    if not stored.width * stored.height:
        raise ValueError("it has no pixels")
    if stored.width * stored.height > limits.MAX_IMAGE_PIXELS:
        raise ValueError(f"past the limit of {limits.MAX_IMAGE_PIXELS:,} pixels")
    # A Pillow image stands for the frame that it is at.
    if isinstance(encoded, bytes) and (frames := _frames(stored)) > 1:
        raise ValueError(f"it has {frames:,} frames or pages; save each as a file")
    is_inverted = _is_inverted(stored)
    if isinstance(stored, ImageFile.ImageFile) and (mode := _deep_colour(stored)):
        return _all_16_bits(stored, mode)
    image = ImageOps.exif_transpose(stored)
    if not image.mode.startswith(("I", "F")):
        return image
    values = ~np.asarray(image) if is_inverted else np.asarray(image)
    # Pillow widens some 16-bit files to 32.
    return values if image.mode == "F" or (values.astype(int) >> 16).any() else values.astype("u2")


def as_stored(encoded: Encoded, name: object) -> Pixels:
    """Upright, and at its own depth."""
    with blaming(name):
        return _as_stored(encoded, name)


def in_rgb(pixels: Pixels, name: object, depth: Depth) -> Image.Image:
    with blaming(name):
        if isinstance(pixels, np.ndarray):
            pixels = Image.fromarray(in_8_bits(pixels, depth))
        # Transparency is dropped, and Pillow warns unless a palette's is dropped first.
        pixels.info.pop("transparency", None)
        return pixels.convert("RGB")


def upright_size(encoded: Encoded, name: object) -> tuple[int, int]:
    """The height and the width of `as_stored`, from a file's header alone."""
    if isinstance(encoded, np.ndarray):
        return encoded.shape[0], encoded.shape[1]
    with blaming(name), warnings.catch_warnings(action="ignore"):
        stored = _opened(encoded, name) if isinstance(encoded, bytes) else encoded
        # PNG's own `getexif` would decode the image, and a TIFF's size is upright already.
        turn = Image.Image.getexif(stored).get(ExifTags.Base.Orientation)
        is_sideways = turn in (5, 6, 7, 8) and stored.format != "TIFF"
        return stored.size if is_sideways else stored.size[::-1]
