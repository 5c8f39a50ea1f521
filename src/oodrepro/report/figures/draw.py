"""Lay out a figure with its title and notes, and save it. Equal inputs give equal bytes."""

import io
from collections.abc import Callable
from pathlib import Path
from textwrap import wrap
from typing import Any

from matplotlib import figure as pages
from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg

from oodrepro.core.storage import atomic
from oodrepro.evaluation.evidence import best_run
from oodrepro.evaluation.results import Results
from oodrepro.papers.figures import Figure, Kind
from oodrepro.report.figures import bars, budgets, curves, eta, histograms, lengths, thresholds
from oodrepro.report.figures.sheet import WIDTH, Sheet, entitle

# What draws each kind, and its height in inches: on paper, and on a phone.
_KINDS: dict[Kind, tuple[Callable[[pages.SubFigure, Sheet], None], float, float]] = {
    "thresholds": (thresholds.draw, 4, 4.6),
    "curves": (curves.draw, 4.2, 6.4),
    "histograms": (histograms.draw, 5.6, 8.4),
    "bars": (bars.draw, 4.2, 8.4),
    "eta": (eta.draw, 3.8, 7.2),
    "budgets": (budgets.draw, 3.8, 4.2),
    "lengths": (lengths.draw, 3.8, 4.2),
}
_STYLE: dict[str, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "savefig.dpi": 110,
}
_NOTE_COLUMNS_AN_INCH = 17
_PHONE_DPI = 190
_NOTE_HEIGHT = 0.125
# No date and no library version, which would change the bytes.
_METADATA = {
    "png": {"Software": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}


def compose(figure: Figure, results: Results, *, narrow: bool = False) -> pages.Figure:
    results = best_run(figure.cells, results)
    sheet = Sheet(figure, results, narrow=narrow)
    draw, *heights = _KINDS[figure.kind]
    width, height = WIDTH[narrow], heights[narrow]
    columns = int(_NOTE_COLUMNS_AN_INCH * width)
    notes = [line for note in sheet.notes() for line in wrap(note, columns)]
    margin = _NOTE_HEIGHT * (len(notes) + 1)
    page = pages.Figure((width, height + margin), layout="constrained")
    rows = page.add_gridspec(2, height_ratios=[height, margin])
    body, foot = page.add_subfigure(rows[0]), page.add_subfigure(rows[1])
    subject = f"{sheet.model_title} (preset {results.run.preset})"
    entitle(body, figure.caption, subject, narrow=narrow)
    draw(body, sheet)
    foot.text(0.01, 0.95, "\n".join(notes), va="top", size=7, in_layout=False, parse_math=False)
    return page


def _laid_out(page: pages.Figure, dpi: float) -> pages.Figure:
    """Once and for all. Otherwise each file would cost a layout and two drawings."""
    page.set_dpi(dpi)
    if engine := page.get_layout_engine():
        FigureCanvasAgg(page)
        engine.execute(page)
        page.set_layout_engine(None)
    return page


def save(make: Callable[[], pages.Figure], paths: list[Path]) -> None:
    # "default" keeps a user's matplotlibrc out of the result.
    with style.context(["default", _STYLE]):
        page = _laid_out(make(), _STYLE["savefig.dpi"])
        for path in paths:
            ending = path.suffix.removeprefix(".")
            with atomic(path) as partial:
                page.savefig(partial, format=ending, metadata=_METADATA[ending])


def for_a_phone(compose: Callable[..., pages.Figure]) -> bytes:
    """The narrow form of a figure, as an image."""
    image = io.BytesIO()
    with style.context(["default", _STYLE]):
        page = _laid_out(compose(narrow=True), _PHONE_DPI)
        page.savefig(image, format="tiff", dpi=_PHONE_DPI)
    return image.getvalue()
