"""Tensors that lie in a file, so that code written for tensors works on sets larger than memory."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.data.rows import RowFile

_NEED_NO_VALUES = (
    *(getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "device")),
    *(Tensor.__len__, Tensor.numel, Tensor.size, Tensor.dim),
)


def _read(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_read, value))
    return value.read() if isinstance(value, StoredTensor) else value


class StoredTensor(Tensor):
    """Choosing rows reads nothing. Any other use reads all its rows, so go batch by batch."""

    file: RowFile
    places: NDArray[np.int64]
    # Whether the file holds N x H x W x 3, which is shown as N x 3 x H x W.
    is_pixels: bool

    def __new__(
        cls, file: RowFile, places: NDArray[np.int64] | None = None, is_pixels: bool = False
    ) -> "StoredTensor":
        places = np.arange(len(file)) if places is None else places
        row = (file.shape[3], *file.shape[1:3]) if is_pixels else file.shape[1:]
        dtype = torch.from_numpy(np.empty(0, file.dtype)).dtype
        self = cls._make_wrapper_subclass(cls, (len(places), *row), dtype=dtype)
        self.file, self.places, self.is_pixels = file, places, is_pixels
        return self

    def read(self) -> Tensor:
        rows = torch.from_numpy(self.file[self.places])
        return rows.permute(0, 3, 1, 2) if self.is_pixels else rows

    def __getitem__(self, index: Any) -> Tensor:
        rows = _read(index).cpu().numpy() if isinstance(index, Tensor) else index
        if isinstance(rows, slice) or (isinstance(rows, np.ndarray) and rows.ndim == 1):
            return StoredTensor(self.file, self.places[rows], self.is_pixels)
        if isinstance(rows, int):
            return self[np.array([rows])].clone()[0]
        return self.read()[index]

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func not in _NEED_NO_VALUES:
            return cls.__torch_dispatch__(func, types, args, kwargs)
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **(kwargs or {}))

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        return func(*map(_read, args), **{k: _read(v) for k, v in (kwargs or {}).items()})


def stored(parts: Iterable[Tensor]) -> StoredTensor:
    """As `torch.cat`, with one part in memory at a time."""
    file = RowFile()
    for part in parts:
        file.append(part.cpu().numpy())
    return StoredTensor(file)
