"""Which images show the same picture, whatever their names, sizes and file formats.

An image is known by its sketch: a few sums of its pixels, from which it cannot be drawn again.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from oodrepro.data.pixels import Framed

Sketches = NDArray[np.float16]

_SIDE, _SUMS = 8, 40
# Copies lie within so many grey levels, and far nearer than an image's other neighbours.
_MOST_DIFFERENCE = 5
_NEIGHBOUR, _SHARE_OF_ITS_DISTANCE = 10, 0.2
# Images are compared only with so many of those that are nearest in brightness.
_AT_ONCE, _REACH = 500, 2000

OUTLINE = Framed.by(
    lambda image: np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BOX)), _SIDE, _SIDE
)


def sketches_of(outlines: NDArray[np.uint8]) -> Sketches:
    """Their distance is near the root mean square of the outlines' difference. Files hold them."""
    pixels = outlines.reshape(len(outlines), -1).astype(np.float32) - 128
    # NumPy freezes the legacy generator's stream.
    signs = np.random.RandomState(0).choice([-1, 1], (pixels.shape[1], _SUMS))
    sums = pixels @ (signs / np.sqrt(signs.size)).astype(np.float32)
    return np.column_stack([pixels.mean(1), sums]).astype(np.float16)


def first_copies(sketches: Sketches) -> NDArray[np.int64]:
    """For each image, the first row that shows its picture. That is its own unless it is a copy."""
    # This sorts them by brightness, too.
    distinct, rows, which = np.unique(sketches, return_index=True, return_inverse=True, axis=0)
    points, firsts = distinct[:, 1:].astype(np.float64), rows.copy()
    squares = np.square(points).sum(1)
    for start in range(0, len(points) if len(points) > _NEIGHBOUR else 0, _AT_ONCE):
        own = slice(start, start + _AT_ONCE)
        near = slice(max(0, start - _REACH), own.stop + _REACH)
        apart = squares[own, None] + squares[near] - 2 * points[own] @ points[near].T
        suspects = np.flatnonzero((apart < _MOST_DIFFERENCE**2).sum(1) > 1)
        usual = np.partition(apart[suspects], _NEIGHBOUR)[:, _NEIGHBOUR, None]
        alike = apart[suspects] <= np.minimum(
            _MOST_DIFFERENCE**2, _SHARE_OF_ITS_DISTANCE**2 * usual
        )
        firsts[start + suspects] = np.where(alike, rows[near], rows[start + suspects, None]).min(1)
    return np.asarray(firsts[which.ravel()])
