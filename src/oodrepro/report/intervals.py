"""A preset's intervals, kept beside its CSV files, since resampling is most of a rendering.

`metrics.csv` has them too, but rounded. The file's rows are in that one's order, so only a current
stamp says that it fits.
"""

from pathlib import Path

import numpy as np

from oodrepro.core.storage import atomic
from oodrepro.evaluation.bootstrap import Interval
from oodrepro.evaluation.results import Result, Results

INTERVALS = ".intervals.npy"


def _numbers(results: Results) -> list[tuple[Result, str]]:
    return [(result, metric) for result in results.by_cell.values() for metric in result.values]


def save_intervals(root: Path, results: Results) -> None:
    ends = [result.interval(metric)[1:] for result, metric in _numbers(results)]
    with atomic(root / INTERVALS) as partial, partial.open("wb") as file:
        np.save(file, np.array(ends))


def load_intervals(root: Path, results: Results) -> None:
    ends = np.load(root / INTERVALS).tolist()
    for (result, metric), (low, high) in zip(_numbers(results), ends, strict=True):
        result.intervals[metric] = Interval(result.values[metric], low, high)
