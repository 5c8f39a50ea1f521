"""The one cache: what has been worked out from sets of images, under one classifier's weights."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from oodrepro.compute.stored import StoredTensor, stored
from oodrepro.core.storage import DamagedFileError, digest, fingerprint, load_arrays, save_arrays
from oodrepro.data.rows import RowFile
from oodrepro.methods.revisions import REVISIONS

T = TypeVar("T")
# Tensors by name, each with a row for each image.
Columns = Mapping[str, Tensor]
# From a set of images to the columns of each of its batches.
Pass = Callable[[Tensor], Iterable[Columns]]


class _ColumnsOfFile:
    """Of those images of one file that have been asked for so far."""

    def __init__(self, images: int) -> None:
        self._columns: dict[str, RowFile] = defaultdict(RowFile)
        # Each image's row in the columns.
        self._rows = np.full(images, -1)

    def of(self, images: StoredTensor, run: Pass) -> Columns:
        new = np.flatnonzero(self._rows[images.places] < 0)
        places = images.places[new]
        for found in run(images[new]) if len(new) else ():
            for name, column in found.items():
                self._columns[name].append(column.numpy())
            count, end = len(column), len(self._columns[name])
            self._rows[places[:count]], places = np.arange(end - count, end), places[count:]
        rows = self._rows[images.places]
        return {name: StoredTensor(file, rows) for name, file in self._columns.items()}


class Store:
    """Keeps each result for as long as its images live.

    Args:
        folder: Where columns outlive the process. It must belong to one classifier's weights.
            What was written under other revisions is never read.
        renews: Whether to compute anew, and write over, what the folder holds.
    """

    def __init__(self, folder: Path | None = None, *, renews: bool = False) -> None:
        self._folder, self._renews = folder and folder / digest(REVISIONS), renews
        self._by_set: Any = WeakIdKeyDictionary()
        self._by_file: WeakKeyDictionary[RowFile, dict[str, _ColumnsOfFile]] = WeakKeyDictionary()

    def get(self, images: Tensor, key: Hashable, compute: Callable[[], T]) -> T:
        """A result for this very tensor. `key` names all else that it depends on."""
        known: dict[Hashable, T] = self._by_set.setdefault(images, {})
        if key not in known:
            known[key] = compute()
        return known[key]

    def columns(self, images: Tensor, name: str, run: Pass) -> Columns:
        """Results that depend only on each image, on `name` and on the weights.

        An image that lies in a file is run once, whichever sets it is part of.
        """
        return self.get(images, name, lambda: self._loaded(images, name, run))

    def column(self, images: Tensor, name: str, compute: Callable[[Tensor], Tensor]) -> Tensor:
        return self.columns(images, name, lambda new: [{name: compute(new)}])[name]

    def kept(self, values: Tensor) -> Tensor:
        """Something as large as a set of images lies in a file if the sets do."""
        return stored([values]) if self._by_file else values

    def _loaded(self, images: Tensor, name: str, run: Pass) -> Columns:
        if self._folder is None:
            return self._computed(images, name, run)
        path = self._folder / name / f"{fingerprint(images.permute(0, 2, 3, 1).numpy())}.npz"
        if not self._renews:
            with suppress(FileNotFoundError, DamagedFileError):
                return {k: torch.from_numpy(v) for k, v in load_arrays(path, "passes")[1].items()}
        columns = self._computed(images, name, run)
        save_arrays(path, "passes", {}, {k: v.numpy() for k, v in columns.items()})
        return columns

    def _computed(self, images: Tensor, name: str, run: Pass) -> Columns:
        if isinstance(images, StoredTensor):
            known = self._by_file.setdefault(images.file, {})
            return known.setdefault(name, _ColumnsOfFile(len(images.file))).of(images, run)
        parts = list(run(images))
        return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}
