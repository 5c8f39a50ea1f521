"""An evaluation's folder. It is only ever added to, by one run at a time."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from oodrepro.core.errors import UserError
from oodrepro.core.storage import DamagedFileError
from oodrepro.evaluation.run import VERIFIERS, Run, is_evaluation, load_run, save_run
from oodrepro.guard.outputs import require_writable_folder
from oodrepro.guard.sizing import IMAGES
from oodrepro.measurements import load_measurement
from oodrepro.methods.networks import PLAIN
from oodrepro.report.galleries import GALLERIES

_LOCK, _UNFINISHED, _RUN = ".lock", ".unfinished", "run.json"
MODEL = "own_model"
_MEASUREMENTS = Path("measurements", IMAGES, MODEL)


def _is_empty(out: Path) -> bool:
    return not out.exists() or {path.name for path in out.iterdir()} <= {_LOCK, _UNFINISHED}


def earlier_run(out: Path, basis: str | None = None) -> Run | None:
    """What the folder holds, if methods can be added to it."""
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
    return run


def _measured(folder: Path) -> set[str]:
    """The negatives whose measurements can be read. The accuracy's is the empty name."""
    found = set()
    for path in folder.glob("*.seed*.npz"):
        with suppress(DamagedFileError):
            found.add(load_measurement(path).description.cell.negative)
    return found


def broken_methods(out: Path) -> list[str]:
    """Those that the folder lists, but whose measurements or guard it no longer holds whole."""
    if not (run := earlier_run(out)):
        return []

    def is_whole(name: str) -> bool:
        folder, sets = out / _MEASUREMENTS / name, run.groups.keys() - run.too_few.keys()
        found = _measured(folder)
        return (
            len(found) == len(list(folder.glob("*.seed*.npz")))
            and found >= sets.union(*run.passing.get(name, {}).values())
            and (name in run.unsaved or os.path.lexists(out / VERIFIERS / name))
        )

    broken = [name for name in run.milliseconds if not is_whole(name)]
    # The model's accuracy is measured beside any method.
    return broken or list(run.milliseconds)[: not _measured(out / _MEASUREMENTS / PLAIN)]


def require_addable(out: Path, methods: Iterable[str], broken: Collection[str]) -> None:
    run = earlier_run(out)
    # Some disks ignore letter case.
    held = {name.lower() for name in run.milliseconds} if run else set()
    new = [name for name in methods if name not in broken]
    if again := [name for name in new if name.lower() in held]:
        raise UserError(
            f"{out} holds {', '.join(again)} already. Name other methods to add, or a new folder."
        )
    for path in (out / VERIFIERS / name for name in new):
        if os.path.lexists(path):
            raise UserError(f"{path} is there already, and would be lost. Move it, or rename it.")


def _move_in(finished: Path, out: Path) -> None:
    """Renaming needs no space. A guard is never replaced: its owner may have calibrated it anew."""
    run = load_run(finished, toy_data=False)
    if _is_empty(out):
        save_run(out, Run(preset=run.preset, toy_data=False, basis=run.basis))
    files = [path.relative_to(finished) for path in finished.rglob("*") if path.is_file()]
    for folder in {name.parent for name in files}:
        (out / folder).mkdir(parents=True, exist_ok=True)

    def turn(name: Path) -> tuple[bool, bool, bool]:
        # A measurement needs its positives' scores, `run.json` says which are whole, and a guard
        # that it does not list is taken for the user's.
        return name.parts[0] == VERIFIERS, name.name == _RUN, "clean-" not in name.name

    for name in sorted(files, key=turn):
        if not (name.parts[0] == VERIFIERS and os.path.lexists(out / name)):
            (finished / name).replace(out / name)
    if GALLERIES not in files:
        (out / GALLERIES).unlink(missing_ok=True)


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
            scratch.mkdir()
            if (out / "measurements").exists():
                shutil.copytree(out / "measurements", scratch / "measurements")
            yield scratch
            _move_in(scratch, out)
        finally:
            shutil.rmtree(out if is_new and _is_empty(out) else scratch, ignore_errors=True)
