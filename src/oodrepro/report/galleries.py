"""The report's pictures on disk. They hold the data sets' images, so they stay under `work/`."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oodrepro.core.cells import Cell, is_image_set, is_noise
from oodrepro.core.storage import load_arrays, save_arrays

# Under a results folder.
GALLERIES = Path("work", "pictures.npz")

_PREFERRED = ("dvn", "feature_verifier", "dirichlet", "msp")


class Gallery(NamedTuple):
    title: str
    note: str
    # Rows of images, N x H x W x 3, by their labels.
    strips: dict[str, NDArray[np.uint8]]


def illustrated(cells: Iterable[Cell]) -> list[Cell]:
    """Those of one classifier that the report shows: two methods, each under one tuning."""
    by_method: dict[str, list[Cell]] = {name: [] for name in _PREFERRED}
    for cell in cells:
        if is_image_set(cell.negative) and not is_noise(cell.negative):
            by_method.setdefault(cell.method, []).append(cell)
    shown = [group for group in by_method.values() if group][:2]
    return [cell for group in shown for cell in group if cell.validation == group[0].validation]


def save_galleries(path: Path, galleries: list[Gallery]) -> None:
    header = {"galleries": [(title, note, list(strips)) for title, note, strips in galleries]}
    arrays = {
        f"{index}.{row}": images
        for index, gallery in enumerate(galleries)
        for row, images in enumerate(gallery.strips.values())
    }
    save_arrays(path, "pictures", header, arrays, compress=True)


def load_galleries(path: Path) -> list[Gallery]:
    header, arrays = load_arrays(path, "pictures")
    return [
        Gallery(title, note, {label: arrays[f"{index}.{row}"] for row, label in enumerate(labels)})
        for index, (title, note, labels) in enumerate(header["galleries"])
    ]
