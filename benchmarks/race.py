"""Timing two ways to one answer."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from oodrepro.evaluation.metrics import detection_metrics

T = TypeVar("T")

AUROC_TOLERANCE = 0.1


class Race(NamedTuple):
    # Seconds, or MB where the name says so.
    ours: float
    baseline: float
    agree: bool
    # How close the two answers are, in words.
    answers: str


def timed(work: Callable[[], T], repeats: int = 1) -> tuple[float, T]:
    """The best time, and the answer."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        answer = work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return min(times), answer


@contextmanager
def fastest_kernels(*, training: bool = False) -> Iterator[None]:
    """A baseline is not slowed by our jobs' rule that a GPU repeats its numbers.

    Its training also gets TensorFloat-32 and tuned kernels.
    """
    repeatable = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(False)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=training, allow_tf32=training):
            yield
    finally:
        torch.use_deterministic_algorithms(repeatable, warn_only=True)


def auroc(scores: ArrayLike, positives: int) -> float:
    """Of scores that begin with the positives'."""
    values = np.asarray(scores, np.float64)
    return detection_metrics(values[:positives], values[positives:])["auroc"]
