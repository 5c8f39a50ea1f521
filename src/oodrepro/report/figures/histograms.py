"""The Dirichlet paper's Figure 4: concentrations and confidences, before and after smoothing."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from oodrepro.measurements import CONCENTRATION_EDGES, Scores
from oodrepro.report.figures.sheet import COLOURS, Series, Sheet, finish

_BINS = 50
# A range this many times that of the middle half needs a logarithmic axis.
_HEAVY_TAIL = 20


def _histograms(axes: Axes, counts: Sequence[Scores], edges: Scores, labels: list[str]) -> None:
    for heights, colour, label in zip(counts, COLOURS, labels, strict=False):
        shares = 100 * heights / max(heights.sum(), 1)
        axes.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=label)


def _concentrations(axes: Axes, series: Series, labels: list[str]) -> None:
    details = series.result.trials[0].description.details
    counts = np.array([details["clean_concentration"], details["negative_concentration"]], float)
    used = np.flatnonzero(counts.sum(axis=0))
    if used.size:
        first, end = used[0], used[-1] + 1
        _histograms(axes, list(counts[:, first:end]), CONCENTRATION_EDGES[first : end + 1], labels)


def _confidences(axes: Axes, series: Series, labels: list[str]) -> None:
    pooled = np.concatenate(series.result.scores)
    low, lower, upper, high = np.quantile(pooled[np.isfinite(pooled)], [0.005, 0.25, 0.75, 0.995])
    if high - low > _HEAVY_TAIL * max(upper - lower, 1):
        axes.set_xscale("symlog")
        edges = np.sinh(np.linspace(np.arcsinh(low), np.arcsinh(high), _BINS + 1))
    else:
        edges = np.histogram_bin_edges([low, high], _BINS)
    # The outermost bins take in the tails.
    counts = [
        np.histogram(s.clip(edges[0], edges[-1]), edges)[0] * 1.0 for s in series.result.scores
    ]
    _histograms(axes, counts, edges, labels)


def draw(page: SubFigure, sheet: Sheet) -> None:
    (negative,) = sheet.negatives
    count = len(sheet.figure.methods)
    grid = page.subplots(2 * count).reshape(2, count) if sheet.narrow else page.subplots(2, count)
    for (top, bottom), (method, when) in zip(grid.T, sheet.figure.methods.items(), strict=True):
        top.set(title=f"Concentration {when}", xlabel="log10 of alpha", ylabel="Share (%)")
        bottom.set(title=f"Confidence {when}", xlabel="Negative entropy", ylabel="Share (%)")
        if series := sheet.series(negative, method):
            labels = [sheet.in_dist_title, sheet.negative_title(negative) + series.marks]
            _concentrations(top, series, labels)
            _confidences(bottom, series, labels)
        finish(top)
        finish(bottom)
