"""Whether an output can be written without loss, found out before the work that makes it."""

import os
import re
import stat
import tempfile
from pathlib import Path
from typing import NamedTuple

from oodrepro.core.errors import UserError
from oodrepro.core.storage import stream_behind

_BYTES_THAT_TELL = 4096


class Output(NamedTuple):
    title: str
    # How every file of this kind starts, whichever release wrote it.
    start: bytes

    def starts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(self.start, file.read(_BYTES_THAT_TELL), re.DOTALL))


VERIFIER = Output("a guard", rb'.{8}\{"__metadata__":\{"header":".{0,200}\\"verifier\\": \{')
VERDICTS = Output("a file of verdicts", rb"image,label,score,p_value,accepted[,\r\n]")
GRAPH = Output("an exported guard", rb"\x08.\x12\x08oodrepro")
PAGE = Output("a page of verdicts", rb"<!(?i:doctype) html>.*<title>oodrepro: verdicts</title>")


def require_writable_folder(folder: Path, out: Path) -> None:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UserError(f"Cannot write {out} ({error.strerror}). Choose another place.") from error


def _require_replaceable(out: Path, kind: Output) -> None:
    # Root may write anywhere, but the mode still tells what its owner wants.
    if not (out.stat().st_mode & stat.S_IWUSR and os.access(out, os.W_OK)):
        raise UserError(f"{out} is read-only. Name another file to write.")
    if out.stat().st_size and not kind.starts(out):
        raise UserError(
            f"{out} is not {kind.title}, and would be lost. Name another file to write."
        )


def require_writable_file(out: Path, kind: Output, *inputs: object) -> None:
    if out.is_dir():
        raise UserError(f"{out} is a folder. Name a file to write.")
    if stream_behind(out) is not None:
        return
    named = [Path(source) for source in inputs if isinstance(source, str | Path)]
    if out.exists():
        if any(path.exists() and path.samefile(out) for path in named):
            raise UserError(f"{out} is also an input, and would be lost. Name another file.")
        _require_replaceable(out, kind)
    require_writable_folder(Path(os.path.realpath(out)).parent, out)
