"""Tensors on disk, as safetensors with a JSON header and the file's own SHA-256."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from oodrepro.core.storage import (
    DamagedFileError,
    Header,
    Kind,
    atomic,
    encode_header,
    load_tensor_header,
)

# What the header holds under `checksum` while the sum is taken.
BLANK = "0" * 64

# The JSON is itself a string inside the header of a safetensors file.
_FIELD = re.compile(rb'\\"checksum\\": \\"([0-9a-f]{64})')
_SEARCHED_BYTES = 4096


def _field(path: Path) -> re.Match[bytes] | None:
    with path.open("rb") as file:
        return _FIELD.search(file.read(_SEARCHED_BYTES))


def _sum(path: Path, field: re.Match[bytes]) -> bytes:
    start = hashlib.sha256(field.string[: field.start(1)] + BLANK.encode())
    with path.open("rb") as file:
        file.seek(field.end(1))
        return hashlib.file_digest(file, lambda: start).hexdigest().encode()


def seal(path: Path) -> None:
    """Fill in the blank, which must come early in the header."""
    field = _field(path)
    assert field
    total = _sum(path, field)
    with path.open("r+b") as file:
        file.seek(field.start(1))
        file.write(total)


def matches_checksum(path: Path) -> bool | None:
    """None for a file that has none."""
    return field[1] == _sum(path, field) if (field := _field(path)) else None


def save_tensors(path: Path, kind: Kind, header: Header, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    fields = {"checksum": BLANK} | {key: header[key] for key in header if key != "checksum"}
    with atomic(path) as partial:
        partial.write_bytes(save(plain, metadata={"header": encode_header(kind, fields)}))
        seal(partial)


def load_tensors(path: Path, kind: Kind) -> tuple[Header, dict[str, Tensor]]:
    """Only a file from before checksums has no `checksum` in its header."""
    header, sealed = load_tensor_header(path, kind), matches_checksum(path)
    if sealed is False or (sealed is None and "checksum" in header):
        raise DamagedFileError(path, "its checksum differs")
    return header, load_file(path)
