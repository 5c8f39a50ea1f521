"""A set of images, and how the workflow stores one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from oodrepro.core.provenance import DataRecord
from oodrepro.core.storage import (
    Arrays,
    fingerprint_in_parts,
    load_arrays,
    load_header,
    save_arrays,
)
from oodrepro.data.pixels import Shape
from oodrepro.data.rows import RowFile

Rows = NDArray[np.int64] | slice

_PIXELS_AT_ONCE = 10**7


@dataclass(frozen=True)
class ImageSource:
    """Images of one shape, with class indices and N x 10 captions where a set has them."""

    # N x H x W x 3 bytes, in memory or in a file.
    store: NDArray[np.uint8] | RowFile
    labels: NDArray[np.int64] | None = None
    captions: NDArray[np.str_] | None = None
    # In a view, where in `store` each image lies.
    places: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.store if self.places is None else self.places)

    @property
    def shape(self) -> Shape:
        return Shape(*self.store.shape[1:3])

    def batch(self, rows: Rows) -> NDArray[np.uint8]:
        return self.store[rows if self.places is None else self.places[rows]]

    @property
    def images(self) -> NDArray[np.uint8]:
        """All of them at once."""
        return self.batch(slice(None))

    def take(self, rows: Rows) -> "ImageSource":
        """A view, which reads no pixel."""
        return ImageSource(
            self.store,
            None if self.labels is None else self.labels[rows],
            None if self.captions is None else self.captions[rows],
            (np.arange(len(self)) if self.places is None else self.places)[rows],
        )

    def arrays(self) -> Arrays:
        parts = {"images": self.images, "labels": self.labels, "captions": self.captions}
        return {name: array for name, array in parts.items() if array is not None}

    def fingerprint(self) -> str:
        step = max(1, _PIXELS_AT_ONCE // self.shape.area)
        pixels = (self.batch(slice(start, start + step)) for start in range(0, len(self), step))
        others = ((part.shape, [part]) for part in (self.labels, self.captions) if part is not None)
        return fingerprint_in_parts(((len(self), *self.store.shape[1:]), pixels), *others)

    def record(self, name: str, split: str) -> DataRecord:
        return DataRecord(name=name, split=split, count=len(self), fingerprint=self.fingerprint())


def save_images(path: Path, name: str, split: str, source: ImageSource) -> None:
    save_arrays(path, "images", source.record(name, split).model_dump(), source.arrays())


def load_images(path: Path) -> tuple[ImageSource, DataRecord]:
    header, arrays = load_arrays(path, "images")
    source = ImageSource(arrays["images"], arrays.get("labels"), arrays.get("captions"))
    return source, DataRecord(**header)


def load_data_record(path: Path) -> DataRecord:
    return DataRecord(**load_header(path, "images"))
