"""A results folder as data frames."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from oodrepro.evaluation.evidence import merged, presets_in, results_among_peers
from oodrepro.evaluation.results import resample, results_in
from oodrepro.measurements import require_measurements
from oodrepro.report import listings


class ResultFrames(NamedTuple):
    """Each has the columns of the CSV file of its name."""

    metrics: pd.DataFrame
    comparison: pd.DataFrame
    claims: pd.DataFrame

    def __repr__(self) -> str:
        sizes = (f"{name}: {len(frame):,} rows" for name, frame in self._asdict().items())
        return f"<ResultFrames {', '.join(sizes)}>"


def load_results(folder: str | PathLike[str]) -> ResultFrames:
    """Read a folder of results as pandas data frames, with unrounded values.

    Args:
        folder: A folder from `evaluate`, one preset's folder, or a folder of several presets, such
            as "results". In the last case, each number comes from its best evidence.

    Returns:
        The frames `metrics`, `comparison` and `claims`, with the columns of the CSV files of those
        names. The last two concern the papers, so they are empty for a folder from `evaluate`.

    Example:
        >>> metrics = oodrepro.load_results("evaluation").metrics
        >>> print(metrics.query("metric == 'auroc'").pivot_table("value", "method", "negative"))
    """
    if presets := presets_in(Path(folder)):
        results = merged(map(results_in, presets))
    else:
        require_measurements(Path(folder))
        results = results_among_peers(Path(folder))
    resample(results.by_cell.values())
    rows = slice(None if results.run.concerns_papers else 0)
    comparison, claims = listings.comparison(results)[rows], listings.claims(results)[rows]
    return ResultFrames(listings.metrics(results), comparison, claims)
