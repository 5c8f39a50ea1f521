"""Errors that a user can mend."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

# Only some of CUDA's failures to allocate reach Python as `torch.OutOfMemoryError`.
_GPU_FULL = ("CUDA out of memory", "CUDA error: out of memory", "_STATUS_ALLOC_FAILED")


class UserError(ValueError):
    """Bad input or settings. The message names the cause, and what to do about it.

    Example:
        >>> try:
        ...     oodrepro.info("photo.jpg")
        ... except oodrepro.UserError as error:
        ...     print(error)
    """


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The complaint about a mistyped name, with the nearest right one."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    mend = f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
    return f"Unknown {kind} '{name}'. {mend}"


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextmanager
def writing(place: object) -> Iterator[None]:
    """The system names no file when a write fails."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or is_disk_full(error)):
            error.filename = str(place)
        raise


def is_gpu_full(error: BaseException | None) -> bool:
    """Also where a user's code met it, and we have named that code in an error of our own."""
    if isinstance(error, UserError):
        return is_gpu_full(error.__cause__)
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in _GPU_FULL)


def explain(error: BaseException) -> str | None:
    """The cause and the mend, unless the error is a bug."""
    if isinstance(error, OSError):
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
        if is_disk_full(error):
            return f"{cause} Free some space and run the same command again; finished work is kept."
        if error.errno == errno.EFBIG:
            return f"{cause} Raise the limit on a file's size (ulimit -f), or use another disk."
        return cause
    if is_gpu_full(error):
        return "The GPU ran out of memory. Close other programs on it, or choose the device cpu."
    return str(error) if isinstance(error, UserError) else None


@contextmanager
def explained() -> Iterator[None]:
    """End the program with a short message, in place of the traceback of what is no bug."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        sys.exit(f"Error: {message}")
