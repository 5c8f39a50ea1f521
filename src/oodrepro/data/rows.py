"""Arrays too long for memory, in temporary files."""

import math
import weakref
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oodrepro.core.errors import writing

# A file that stays this small never reaches the disk.
_BYTES_IN_MEMORY = 2**23


class RowFile:
    """Rows of one shape and type. Read, not mapped: a map's pages count as a process's memory."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.shape: tuple[int, ...] = (0,)
        self.dtype: np.dtype[Any] = np.dtype(np.uint8)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def _row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def append(self, rows: NDArray[Any]) -> None:
        count, self.dtype = len(self), rows.dtype
        self.shape = (count + len(rows), *rows.shape[1:])
        with writing(f"A temporary file in {gettempdir()} (TMPDIR)"):
            self._file.seek(count * self._row_bytes)
            self._file.write(rows.tobytes())
            self._file.flush()

    def __getitem__(self, rows: NDArray[np.int64] | slice) -> NDArray[Any]:
        places = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        found = np.empty((len(places), *self.shape[1:]), self.dtype)
        if found.size:
            # Neighbours in the file are read in one go.
            starts = np.flatnonzero(np.diff(places, prepend=-2) != 1)
            for start, run in zip(starts, np.split(found, starts[1:]), strict=True):
                self._file.seek(int(places[start]) * self._row_bytes)
                self._file.readinto(run.reshape(-1).view(np.uint8).data)
        return found
