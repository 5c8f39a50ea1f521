"""Which value is white in images of more than 8 bits.

No file says so: a 12-bit camera writes 16-bit files. It is found once for a whole set, since
stretching each image by itself would hide that one is darker than the rest.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oodrepro.core.errors import UserError

# The value of white, for each kind of number that a set has.
Depth = Mapping[str, int]

SIXTEEN_BITS: Depth = {"uint16": 2**16 - 1}
# For a kind that a guard has never met.
_USUAL: Depth = {**SIXTEEN_BITS, "integer": 255, "float": 1}
_WHITES = (1, *(2**bits - 1 for bits in (8, 10, 12, 14, 16)))
# Resizing and half precision overshoot by less than this share.
_SLACK = 0.01
# Below this share of white, an image keeps at most 16 of its 256 levels.
_ALMOST_BLACK = 1 / 16


def kind_of(values: NDArray[Any]) -> str:
    if values.dtype.kind == "f":
        return "float"
    return "uint16" if (values.dtype.kind, values.itemsize) == ("u", 2) else "integer"


def _slack(kind: str, white: int) -> float:
    return _SLACK * white * (kind == "float")


def peak_of(values: NDArray[Any]) -> float | None:
    """None for an image that no white would suit."""
    peak = float(values.max())
    return peak if np.isfinite(peak) and values.min() >= -_SLACK * max(1, peak) else None


def white_of(kind: str, peaks: Sequence[tuple[float, str]], *, strict: bool) -> int:
    """The least usual white that holds the brightest value of every image, given with its name."""
    peak, name = max(peaks)
    white = next((w for w in _WHITES if peak <= w + _slack(kind, w)), _WHITES[-1])
    usual = float(np.median([each for each, _ in peaks]))
    if strict and 0 < usual < _ALMOST_BLACK * white and peak <= white + _slack(kind, white):
        raise UserError(
            f"{name} reaches {peak:g}, so the range is 0 to {white}. Most images reach only "
            f"{usual:g}, and would be almost black. Remove it, or save them all in 8 bits."
        )
    return white


def in_8_bits(values: NDArray[Any], depth: Depth) -> NDArray[np.uint8]:
    """Raises `ValueError` sooner than clip an image or turn it black."""
    kind, low, peak = kind_of(values), float(values.min()), float(values.max())
    white = depth.get(kind, _USUAL[kind])
    if not np.isfinite([low, peak]).all():
        raise ValueError("some of its pixels are not finite")
    if low < -_slack(kind, white) or peak > white + _slack(kind, white):
        mend = "; give its pixels before any normalisation" if kind == "float" or low < 0 else ""
        raise ValueError(f"its values run from {low:g} to {peak:g}, outside [0, {white}]{mend}")
    if kind == "uint16" and kind not in depth and 0 < peak < _ALMOST_BLACK * white:
        raise ValueError(
            f"it uses only {int(peak).bit_length()} of its 16 bits and would be almost black; "
            "fit or calibrate on such images, or save it in 8 bits"
        )
    if kind == "float" or white == 1:
        values = np.rint(values.astype(np.float32).clip(0, white) * (255 / white))
    else:
        values = values >> (white.bit_length() - 8)
    return np.asarray(values, np.uint8)
