"""The cores of a run that no job is using, which its running jobs share."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from oodrepro.core.seats import seats_held
from oodrepro.workflow.layout import Layout

# Tells a job how many cores the run may use on its machine. A cluster's job keeps to its own.
CORES = "OODREPRO_CORES"

_pool = cache(ThreadPoolExecutor)


def map_on_free_cores(layout: Layout, threads: int) -> Callable[..., Iterable[Any]]:
    """As `map`. Each call counts the running jobs anew, so the last one gets every core."""

    def spread(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterable[Any]:
        jobs = max(1, seats_held(layout.running))
        workers = int(os.environ.get(CORES, 1)) // (threads * jobs)
        return _pool(workers).map(function, items) if workers > 1 else map(function, items)

    return spread
