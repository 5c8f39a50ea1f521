"""Locks by which the jobs of a run know of each other. The system frees a killed job's."""

from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


def _taken(path: Path) -> BaseFileLock | None:
    """The lock, unless another holds it."""
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def claim_seat(folder: Path) -> tuple[int, BaseFileLock]:
    """The first free one. It is held while its lock lives."""
    folder.mkdir(parents=True, exist_ok=True)
    tried = ((seat, _taken(folder / f"seat{seat}.lock")) for seat in count())
    return next((seat, lock) for seat, lock in tried if lock)


def seats_held(folder: Path) -> int:
    return sum(_taken(path) is None for path in folder.glob("seat*.lock"))
