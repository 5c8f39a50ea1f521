"""What a fitted detector costs."""

import time

from oodrepro.compute.runtime import kept_random_state
from oodrepro.detectors.base import readers_of
from oodrepro.detectors.probe import Probe
from oodrepro.measure.bench import Bench
from oodrepro.measure.cells import Fitted

_IMAGES = 8


def milliseconds_an_image(bench: Bench, fitted: Fitted) -> float | None:
    """With the model's pass. None where so few images cannot be scored alone."""
    if not isinstance(bench.probe, Probe) or fitted.detector.reads_its_batch:
        return None
    # A new tensor, of which nothing is known yet.
    images = bench.test.images[:_IMAGES].flip(3)
    with bench.probe.serving_only(readers_of([fitted.spec])), kept_random_state(bench.device):
        clocks = time.perf_counter(), time.process_time()
        fitted.detector.score(images)
        waited, worked = time.perf_counter() - clocks[0], time.process_time() - clocks[1]
    # The time spent waiting for other jobs on a CPU is not the detector's.
    return round(
        1000 * (min(waited, worked) if bench.device.type == "cpu" else waited) / len(images), 4
    )
