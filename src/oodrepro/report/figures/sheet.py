"""What one figure draws, and what it must say about that underneath."""

from textwrap import fill
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Page
from matplotlib.figure import SubFigure

from oodrepro.evaluation.results import NOT_RUN, Result, Results
from oodrepro.papers.figures import Figure
from oodrepro.papers.names import backbone_title, set_title
from oodrepro.report.footnotes import Footnotes

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9")
RED = "#D55E00"
# In inches, by whether the figure is for a phone.
WIDTH = {False: 9, True: 3.8}


class Series(NamedTuple):
    result: Result
    # Footnote marks, to follow the series' label.
    marks: str


class Sheet:
    def __init__(self, figure: Figure, results: Results, *, narrow: bool) -> None:
        self.figure = figure
        self.narrow = narrow
        self.results = results
        self.in_dist_title = set_title(results.shown_in_dist(figure.in_dist))
        self.model_title = f"{self.in_dist_title}, {backbone_title(figure.backbone)}"
        # Toy sets can coincide, and are then drawn once.
        self.negatives = list({results.shown_negative(n): n for n in figure.negatives}.values())
        self._footnotes = Footnotes(toy=results.run.toy_data)
        self._series: dict[tuple[str, str], Series] = {}
        for negative in self.negatives:
            for method in figure.methods:
                if result := results.shown(figure.cell(negative, method)):
                    marks = ",".join(self._footnotes.mark(result.deviations))
                    self._series[negative, method] = Series(result, f" [{marks}]" if marks else "")

    def series(self, negative: str, method: str) -> Series | None:
        return self._series.get((negative, method))

    def negative_title(self, name: str) -> str:
        return set_title(self.results.shown_negative(name)) if name else "accuracy"

    def notes(self) -> list[str]:
        notes = [str(note) for note in self._footnotes.notes()]
        if missing := [text for name in self.negatives if (text := self._missing(name))]:
            notes.append(f"Not run: {'; '.join(missing)}.")
        if any(len(series.result.trials) > 1 for series in self._series.values()):
            notes.append("Curves and histograms show the first seed. Numbers are means over seeds.")
        return notes

    def _missing(self, negative: str) -> str:
        methods = [method for method in self.figure.methods if not self.series(negative, method)]
        title = self.negative_title(negative)
        if len(methods) == len(self.figure.methods):
            return title
        return f"{title} for {', '.join(methods)}" if methods else ""


def panels(page: Page | SubFigure, count: int, *, narrow: bool, **shared: Any) -> list[Axes]:
    """Side by side, or for a phone one below the other."""
    rows, columns = (count, 1) if narrow else (1, count)
    return list(page.subplots(rows, columns, squeeze=False, **shared).flat)


def entitle(page: Page | SubFigure, *lines: str, narrow: bool) -> None:
    title = "\n".join(fill(line, 48) if narrow else line for line in lines)
    page.suptitle(title, size=9.5 if narrow else 11, parse_math=False)


def finish(axes: Axes, *, legend: bool = True) -> None:
    """Add the legend, or say that the panel is empty."""
    if not axes.has_data():
        axes.set(xticks=[], yticks=[])
        axes.text(0.5, 0.5, NOT_RUN, transform=axes.transAxes, ha="center", size=14, color="grey")
    elif legend:
        axes.legend(loc="best")
