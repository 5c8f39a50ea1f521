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


def load_results(folder: str | PathLike[str]) -> ResultFrames:
    """Work out the metrics, the comparison and the claims from a folder's measurements.

    The folder of several presets, such as `results`, gives each cell from its best evidence.
    A folder from `evaluate` concerns no paper, so its comparison and claims have no rows.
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
