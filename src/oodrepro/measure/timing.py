"""What a fitted detector costs."""

import time
from statistics import median

from torch import Tensor

from oodrepro.compute.runtime import kept_random_state
from oodrepro.detectors.base import BatchDependent, readers_of
from oodrepro.measure.bench import Bench
from oodrepro.measure.cells import Fitted

# The benchmark times one batch. A service takes one image at a time, which costs more.
IN_A_BATCH, ONE_BY_ONE = (8,), (1, 1, 1)


def milliseconds_an_image(
    bench: Bench, fitted: Fitted, batches: tuple[int, ...] = IN_A_BATCH
) -> float | None:
    """With the model's pass. None where so few images cannot be scored alone."""
    if not bench.probe.has_model or isinstance(fitted.detector, BatchDependent):
        return None

    def seconds(images: Tensor) -> float:
        clocks = time.perf_counter(), time.process_time()
        fitted.detector.score(images)
        waited, worked = time.perf_counter() - clocks[0], time.process_time() - clocks[1]
        # The time spent waiting for other jobs on a CPU is not the detector's.
        return (min(waited, worked) if bench.device.type == "cpu" else waited) / len(images)

    with bench.probe.serving_only(readers_of([fitted.spec])), kept_random_state(bench.device):
        # New tensors, of which nothing is known yet.
        return round(1000 * median(seconds(bench.test.images[:n].flip(3)) for n in batches), 4)
