"""The figures as the page shows them: wide, narrow for a phone, and to download."""

import io
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from oodrepro.evaluation.results import Results
from oodrepro.papers.registry import FIGURES
from oodrepro.report.figures.draw import compose, for_a_phone
from oodrepro.report.page.templating import Download, download, embedded


class PageFigure(NamedTuple):
    name: str
    caption: str
    wide: str
    narrow: str
    pdf: Download


def _small(image: bytes) -> str:
    """With a palette, which looks the same at a third of the size."""
    png, pixels = io.BytesIO(), Image.open(io.BytesIO(image)).convert("RGB")
    pixels.quantize(64, Image.Quantize.MAXCOVERAGE).save(png, "PNG")
    return embedded(png.getvalue())


def page_figure(
    root: Path, files: Sequence[str], caption: str, draw: Callable[..., Figure]
) -> PageFigure:
    png, pdf = (root / name for name in files)
    wide, narrow = _small(png.read_bytes()), _small(for_a_phone(draw))
    return PageFigure(png.stem, caption, wide, narrow, download("PDF", pdf.name, pdf.read_bytes()))


def papers_figures(root: Path, results: Results) -> tuple[list[PageFigure], list[str]]:
    """Those that have a measurement, and the captions of the others."""
    drawn = [figure for figure in FIGURES if any(map(results.shown, figure.cells))]
    return (
        [page_figure(root, f.files, f.caption, partial(compose, f, results)) for f in drawn],
        [figure.caption for figure in FIGURES if figure not in drawn and not figure.extra],
    )
