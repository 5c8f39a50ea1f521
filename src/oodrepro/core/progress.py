"""Progress bars."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import NoReturn, TypeVar

from tqdm import tqdm

T = TypeVar("T")

_SECONDS_OF_SILENCE = 30


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """A bar on a terminal, and nothing elsewhere: there the log's lines show the progress."""
    return tqdm(items, desc=label, total=total, leave=False, disable=None, delay=2)


def progress_anywhere(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """For long work that logs nothing. Without a terminal it prints a line now and then."""
    began = told = time.monotonic()
    for done, item in enumerate(progress(items, label, total), 1):
        if (now := time.monotonic()) - told > _SECONDS_OF_SILENCE and not sys.stderr.isatty():
            left, told = (now - began) * max(0, total / done - 1), now
            print(f"{label}: {min(1, done / total):.0%}, {left:.0f} s left", file=sys.stderr)
        yield item


def byte_progress(label: str, done: int, total: int | None) -> "tqdm[NoReturn]":
    return tqdm(
        desc=label, initial=done, total=total, unit="B", unit_scale=True, leave=False, disable=None
    )
