"""Atomic, versioned files without pickles."""

import hashlib
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import TokenError
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from oodrepro.core.errors import UserError, writing

Kind = Literal[
    "measurement",
    "verifier",
    "weights",
    "run",
    "images",
    "attack",
    "checkpoint",
    "passes",
    "pictures",
]
# Each kind has its own, so that a change to one leaves the others readable by older releases.
FORMAT_VERSIONS: dict[Kind, int] = dict.fromkeys(get_args(Kind), 1) | {"verifier": 4}

# What numpy and zipfile raise for a changed byte, depending on where it lies.
NPZ_DAMAGE = (
    *(ValueError, KeyError, EOFError, TypeError, SyntaxError, TokenError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)

# In bytes: the start of an `.npy`, up to the description of its array.
_NPY_MAGIC = 10

Header = dict[str, Any]
Arrays = dict[str, NDArray[Any]]


class DamagedFileError(UserError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} cannot be read ({cause}). Copy it anew, or delete it and run again."
        )


def stream_behind(path: Path) -> Path | int | None:
    """A pipe or a device, or the descriptor of our own output, wherever that was sent."""
    if not path.exists() or path.is_dir():
        return None
    for descriptor in (1, 2):
        with suppress(OSError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
    return None if path.is_file() else path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` only if the block ends without an error.

    A link stays a link, and a pipe or a device is written to.
    """
    if (stream := stream_behind(path)) is not None:
        with TemporaryDirectory() as folder, writing(path):
            yield (whole := Path(folder, "whole"))
            with open(stream, "wb", closefd=stream == path) as file:
                file.write(whole.read_bytes())
        return
    target = path.resolve() if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with writing(path):
            yield partial
        if target.is_file():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def digest(value: object) -> str:
    """A short key for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def fingerprint(*arrays: NDArray[Any]) -> str:
    """A short key for the contents of some arrays."""
    return fingerprint_in_parts(*((array.shape, [array]) for array in arrays))


def fingerprint_in_parts(*arrays: tuple[tuple[int, ...], Iterable[NDArray[Any]]]) -> str:
    """The same, of arrays that each come as a shape and as runs of rows."""
    total = hashlib.sha256()
    for shape, parts in arrays:
        total.update(repr(shape).encode())
        for part in parts:
            total.update(np.ascontiguousarray(part).data)
    return total.hexdigest()[:12]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def encode_header(kind: Kind, header: Header) -> str:
    return json.dumps({"format": FORMAT_VERSIONS[kind], **header})


def decode_header(text: str | bytes, path: Path, kind: Kind) -> Header:
    header: Header = json.loads(text)
    if (version := header.pop("format")) > (newest := FORMAT_VERSIONS[kind]):
        raise UserError(
            f"{path} has {kind} format {version}, and this release reads up to {newest}. "
            "Upgrade oodrepro."
        )
    return header


def save_arrays(
    path: Path,
    kind: Kind,
    header: Header,
    arrays: Mapping[str, NDArray[Any]],
    *,
    compress: bool = False,
) -> None:
    """Write an `.npz` whose `header` entry holds JSON."""
    entries: dict[str, Any] = {
        "header": np.frombuffer(encode_header(kind, header).encode(), np.uint8),
        **arrays,
    }
    with atomic(path) as partial, partial.open("wb") as file:
        (np.savez_compressed if compress else np.savez)(file, **entries)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            yield np.load(file)
        except UserError:
            raise
        except (*NPZ_DAMAGE, OSError, AttributeError) as error:
            raise DamagedFileError(path, error) from error


def _whole(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Only reading to its very end compares an entry with its checksum."""
    with archive.open(name) as file:
        array: NDArray[Any] = np.lib.format.read_array(file)
        if file.read():
            raise ValueError(f"{name} is longer than its shape")
    return array


def load_header(path: Path, kind: Kind) -> Header:
    with _opened(path) as entries:
        return decode_header(entries["header"].tobytes(), path, kind)


def _names(archive: zipfile.ZipFile) -> list[str]:
    # We write no comment, so it has swallowed the entries after it.
    if any(entry.comment for entry in archive.infolist()):
        raise ValueError("its list of arrays is broken")
    return archive.namelist()


def load_checked_header(path: Path, kind: Kind) -> Header:
    """Of a file whose every entry matches its checksum."""
    with _opened(path) as entries:
        contents = {name: entries.zip.read(name) for name in _names(entries.zip)}
        # The array's own description is one line, and parsing it would take most of the time.
        return decode_header(contents["header.npy"][_NPY_MAGIC:].partition(b"\n")[2], path, kind)


def load_arrays(path: Path, kind: Kind) -> tuple[Header, Arrays]:
    with _opened(path) as entries:
        arrays = {
            name.removesuffix(".npy"): _whole(entries.zip, name) for name in _names(entries.zip)
        }
        return decode_header(arrays.pop("header").tobytes(), path, kind), arrays


def load_tensor_header(path: Path, kind: Kind) -> Header:
    """The header of a safetensors file, read without torch."""
    try:
        with safe_open(path, framework="numpy") as file:
            return decode_header((file.metadata() or {})["header"], path, kind)
    except UserError:
        raise
    except (SafetensorError, KeyError, ValueError, TypeError) as error:
        raise DamagedFileError(path, error) from error
