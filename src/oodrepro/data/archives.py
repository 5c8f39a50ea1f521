"""The files of a tar, a zip or a folder. Nothing is extracted, so nothing can be written astray."""

import gzip
import logging
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from oodrepro.core.errors import UserError
from oodrepro.data import limits
from oodrepro.data.decoding import UnreadableError, blaming

logger = logging.getLogger(__name__)

_SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "desktop.ini", "thumbs.db"}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)


class Member(NamedTuple):
    name: PurePosixPath
    size: int
    read: Callable[[], bytes]
    # Why it has no contents, if it has none.
    fault: str = ""


IN_ARCHIVE_LINK = "a link inside an archive; pack the file itself"
DANGLING_LINK = "a link that leads nowhere"


def is_hidden(path: PurePath) -> bool:
    return any(part.startswith(".") or part.lower() in _SYSTEM_NAMES for part in path.parts)


def numeric_order(path: PurePath) -> tuple[list[str | int], str]:
    """A sort key that puts `2.png` before `10.png`."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path.as_posix()


def _files(folder: Path) -> Iterator[Path]:
    """In numeric order. Links are followed, unless they lead back to a folder above."""
    for path in sorted(folder.iterdir(), key=lambda path: numeric_order(PurePath(path.name))):
        if not os.path.isdir(path):  # noqa: PTH112
            yield path
        elif not (is_hidden(Path(path.name)) or folder.resolve().is_relative_to(path.resolve())):
            yield from _files(path)


def visible_files(folder: Path) -> Iterator[Path]:
    return (path for path in _files(folder) if not is_hidden(PurePath(path.name)))


@dataclass(frozen=True)
class Tree:
    """A folder on disk, or the folder `inside` an archive. Paths are relative to that folder."""

    path: Path
    inside: str = ""
    # The hidden files that were passed over so far.
    hidden: set[PurePosixPath] = field(default_factory=set, compare=False)

    def read(
        self, wanted: Callable[[PurePosixPath], bool]
    ) -> Iterator[tuple[PurePosixPath, bytes]]:
        """The wanted files in stored order, the only one in which a compressed tar reads fast."""
        for member in self.members(wanted):
            if member.fault == IN_ARCHIVE_LINK:
                logger.warning("%s is a link, and is skipped.", self.describe(member.name))
            else:
                yield member.name, self.contents(member)

    def members(self, wanted: Callable[[PurePosixPath], bool]) -> Iterator[Member]:
        """Each can be read only until the next one is asked for."""
        with self._undamaged():
            yield from self._within_limits(wanted)

    def contents(self, member: Member) -> bytes:
        where = self.describe(member.name)
        if member.fault:
            raise UnreadableError(where, member.fault)
        if member.size > limits.MAX_MEMBER_BYTES:
            raise UnreadableError(where, f"past the limit of {limits.MAX_MEMBER_BYTES:,} bytes")
        # A tar cannot be read on past damage, and a zip or a folder can.
        if self.path.is_file() and not self._is_zip:
            with self._undamaged():
                return member.read()
        with blaming(where), self._unlocked():
            return member.read()

    def _within_limits(self, wanted: Callable[[PurePosixPath], bool]) -> Iterator[Member]:
        total, packed = 0, not self.path.is_dir()
        for count, member in enumerate(self._members(), start=1):
            limits.require_within(count, limits.MAX_FILES, "files", self.path)
            if not member.name.is_relative_to(self.inside):
                continue
            name = member.name.relative_to(self.inside)
            if is_hidden(name):
                self.hidden.add(name)
            if name in self.hidden or not wanted(name):
                continue
            total += member.size
            if packed:
                limits.require_within(total, limits.MAX_UNPACKED_BYTES, "bytes", self.path)
            yield member._replace(name=name)

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            with self._unlocked():
                yield
        except _DAMAGE as error:
            raise UserError(f"{self.path} is damaged ({error}). Fetch it again.") from error

    @contextmanager
    def _unlocked(self) -> Iterator[None]:
        try:
            yield
        # A password, a compression that Python lacks, or names in another encoding.
        except (RuntimeError, UnicodeDecodeError) as error:
            raise UserError(f"Cannot read {self.path} ({error}). Extract it first.") from error

    def read_one(self, name: str) -> bytes:
        for _, contents in self.read(lambda path: str(path) == name):
            return contents
        raise self.missing(name)

    def missing(self, name: str) -> UserError:
        return UserError(f"{self.describe(name)} is missing. Extract the official archive again.")

    def describe(self, name: PurePath | str) -> str:
        return str(self.path / self.inside / name)

    @property
    def _is_zip(self) -> bool:
        return self.path.suffix.lower() == ".zip"

    def _members(self) -> Iterator[Member]:
        if self.path.is_dir():
            files = _files(self.path)
            return (file_member(file, file.relative_to(self.path)) for file in files)
        return (_zip_members if self._is_zip else _tar_members)(self.path)


def file_member(file: Path, name: PurePath) -> Member:
    # Reading a pipe would never end, and `Path`'s own tests raise for a forbidden link.
    if os.path.isfile(file):  # noqa: PTH113
        return Member(PurePosixPath(*name.parts), file.stat().st_size, file.read_bytes)
    fault = DANGLING_LINK if os.path.islink(file) else "not a file"  # noqa: PTH114
    return Member(PurePosixPath(*name.parts), 0, bytes, fault)


def _zip_members(path: Path) -> Iterator[Member]:
    # macOS writes names in UTF-8 without saying so.
    with zipfile.ZipFile(path, metadata_encoding="utf-8") as archive:
        for member in archive.infolist():
            if not member.is_dir():
                contents = partial(archive.read, member)
                yield Member(PurePosixPath(member.filename), member.file_size, contents)


def _tar_members(path: Path) -> Iterator[Member]:
    with tarfile.open(path, "r:*") as archive:
        for member in archive:
            if member.islnk() or member.issym():
                yield Member(PurePosixPath(member.name), 0, bytes, IN_ARCHIVE_LINK)
            elif member.isfile() and (file := archive.extractfile(member)):
                yield Member(PurePosixPath(member.name), member.size, file.read)
