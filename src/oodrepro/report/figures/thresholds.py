"""DVN's Figure 3: the share of each set that a threshold accepts."""

import numpy as np
from matplotlib.figure import SubFigure

from oodrepro.measurements import Scores
from oodrepro.papers.names import set_title
from oodrepro.report.figures.sheet import COLOURS, RED, Sheet, finish


def accepted(scores: Scores, thresholds: Scores) -> Scores:
    """The percentage of scores at or above each threshold."""
    return 100 - 100 * np.searchsorted(np.sort(scores), thresholds) / len(scores)


def _steps(scores: Scores) -> Scores:
    finite = scores[np.isfinite(scores)]
    return np.quantile(finite, np.linspace(0.002, 1, 250)) if finite.size else finite


def draw(page: SubFigure, sheet: Sheet) -> None:
    axes = page.subplots()
    axes.set(xlabel="Threshold on the score", ylabel="Accepted: TPR or FPR (%)")
    axes.locator_params(axis="x", nbins=4 if sheet.narrow else 7)
    (method,) = sheet.figure.methods
    drawn = {name: series for name in sheet.negatives if (series := sheet.series(name, method))}
    if drawn:
        first = next(iter(drawn.values()))
        every_set = [
            first.result.scores[0],
            *(series.result.scores[1] for series in drawn.values()),
        ]
        thresholds = np.unique(np.concatenate([_steps(scores) for scores in every_set]))
        label = f"TPR, {sheet.in_dist_title}"
        axes.plot(thresholds, accepted(every_set[0], thresholds), "--", color=RED, label=label)
        for name, series in drawn.items():
            axes.plot(
                thresholds,
                accepted(series.result.scores[1], thresholds),
                color=COLOURS[sheet.negatives.index(name)],
                label=f"FPR, {set_title(series.result.cell.negative)}{series.marks}",
            )
        if (chosen := first.result.trials[0].description.details.get("threshold")) is not None:
            axes.axvline(chosen, color="black", ls=":", label="Threshold set on held-out images")
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.2) if sheet.narrow else (1.01, 1))
    finish(axes, legend=False)
