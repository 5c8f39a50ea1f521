"""The tensors in a file of `torch.save`, read without running any code that it names.

torch's own `weights_only` refuses a whole module in the format of 2017, whatever it is told to
admit. So here every name in the pickle, but for the few that build tensors, becomes a stand-in.
"""

import pickle
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import torch
from torch import Tensor

_ZIP = b"PK\x03\x04"
_BUILDERS = {
    ("collections", "OrderedDict"),
    ("torch._utils", "_rebuild_tensor"),
    ("torch._utils", "_rebuild_tensor_v2"),
    ("torch._utils", "_rebuild_parameter"),
}


class _Inert(type):
    def __setattr__(cls, name: str, value: object) -> None:
        raise pickle.UnpicklingError("it tries to change a class")


class _StandIn(metaclass=_Inert):
    # torch asks this of a module's class.
    dump_patches = False
    state: Any = None

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(module, name) if (module, name) in _BUILDERS else _StandIn


def _load(file: IO[bytes], **options: Any) -> Any:
    return _Unpickler(file, **options).load()


def _walk(value: object) -> Iterator[Tensor]:
    match value:
        case Tensor():
            yield value.detach()
        case Mapping():
            for item in value.values():
                yield from _walk(item)
        case _StandIn(state={"_parameters": parameters, "_buffers": buffers, "_modules": modules}):
            for part in (parameters, buffers, modules):
                yield from _walk(part)
        # A parameter, as torch pickled one before 0.4.
        case _StandIn(state=(Tensor() as data, *_)):
            yield data


def pickled_tensors(path: Path) -> list[Tensor]:
    """Those of a state dict or of a whole module, in the order of its state dict."""
    with path.open("rb") as file:
        is_archive = file.read(len(_ZIP)) == _ZIP
        file.seek(0)
        # torch would hand such an archive to TorchScript, which runs its code. Its own reader is
        # asked, since it opens archives that Python's refuses.
        if is_archive and torch._C.PyTorchFileReader(file).has_record("constants.pkl"):  # type: ignore[attr-defined]
            raise pickle.UnpicklingError("it is a TorchScript program")
        file.seek(0)
        restricted = SimpleNamespace(__name__="restricted", Unpickler=_Unpickler, load=_load)
        with warnings.catch_warnings(action="ignore"):
            return list(_walk(torch.load(file, "cpu", restricted, weights_only=False)))
