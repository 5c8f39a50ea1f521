"""An evaluation's folder. It is only ever added to, by one run at a time."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from oodrepro.core.errors import UserError
from oodrepro.evaluation.run import Run, is_evaluation, load_run, save_run
from oodrepro.guard.outputs import require_writable_folder
from oodrepro.report.galleries import GALLERIES

_LOCK, _UNFINISHED, _RUN = ".lock", ".unfinished", "run.json"


def _is_empty(out: Path) -> bool:
    return not out.exists() or {path.name for path in out.iterdir()} <= {_LOCK, _UNFINISHED}


def earlier_run(out: Path, methods: Iterable[str], basis: str | None = None) -> Run | None:
    """What the folder holds, if these methods can be added to it."""
    if out.is_file():
        raise UserError(f"{out} is a file. Name a folder to write.")
    require_writable_folder(out, out)
    if _is_empty(out):
        return None
    if not is_evaluation(out):
        raise UserError(f"{out} holds other files. Name a new or an empty folder.")
    run = load_run(out, toy_data=False)
    if not run.basis or basis not in (None, run.basis):
        raise UserError(
            f"{out} holds an evaluation of another model, other images, other attacks or "
            "another release. Name a new folder, or delete this one."
        )
    # Some disks ignore letter case.
    if again := [name for name in methods if name.lower() in map(str.lower, run.milliseconds)]:
        raise UserError(
            f"{out} holds {', '.join(again)} already. Name other methods to add, or a new folder."
        )
    return run


def _move_in(finished: Path, out: Path) -> None:
    """Renaming needs no space. `run.json` says which methods are whole, so it comes last."""
    run = load_run(finished, toy_data=False)
    if _is_empty(out):
        save_run(out, Run(preset=run.preset, toy_data=False, basis=run.basis))
    files = [path.relative_to(finished) for path in finished.rglob("*") if path.is_file()]
    for folder in {name.parent for name in files}:
        (out / folder).mkdir(parents=True, exist_ok=True)
    # A measurement needs its positives' scores.
    for name in sorted(files, key=lambda name: (name.name == _RUN, "clean-" not in name.name)):
        (finished / name).replace(out / name)


@contextmanager
def adding_to(out: Path) -> Iterator[Path]:
    """A copy of the folder's measurements to work in. It joins `out` if the block ends well."""
    is_new, scratch = not out.exists(), out / _UNFINISHED
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(out / _LOCK, timeout=0).acquire()
    except Timeout:
        raise UserError(f"Another run is writing to {out}. Wait, or name another folder.") from None
    with lock:
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            (scratch / GALLERIES).parent.mkdir(parents=True)
            if (out / "measurements").exists():
                shutil.copytree(out / "measurements", scratch / "measurements")
            with suppress(FileNotFoundError):
                shutil.copy(out / GALLERIES, scratch / GALLERIES)
            yield scratch
            _move_in(scratch, out)
        finally:
            shutil.rmtree(out if is_new and _is_empty(out) else scratch, ignore_errors=True)
