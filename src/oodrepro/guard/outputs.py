"""Whether an output can be written, found out before the work that makes it."""

import tempfile
from pathlib import Path

from oodrepro.core.errors import UserError


def require_writable_file(out: Path, *inputs: object) -> None:
    if out.is_dir():
        raise UserError(f"{out} is a folder. Name a file to write.")
    named = [str(source) for source in inputs if isinstance(source, str | Path)]
    # Code is named as `file.py:name`.
    paths = (Path(part) for name in named for part in (name, name.rpartition(":")[0]) if part)
    if out.exists() and any(path.exists() and path.samefile(out) for path in paths):
        raise UserError(f"{out} is also an input, and would be lost. Name another file to write.")
    nearest = next(folder for folder in out.absolute().parents if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise UserError(f"Cannot write {out} ({error.strerror}). Choose another place.") from error
