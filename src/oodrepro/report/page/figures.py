"""The figures as the page shows them: wide, narrow for a phone, and to download."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from oodrepro.report.figures.draw import for_a_phone, save
from oodrepro.report.page.templating import Download, download, embedded


class PageFigure(NamedTuple):
    name: str
    files: Sequence[str]
    caption: str
    wide: str
    narrow: str
    pdf: Download


def _small(image: bytes) -> str:
    """With a palette, which looks the same at a third of the size."""
    png, pixels = io.BytesIO(), Image.open(io.BytesIO(image)).convert("RGB")
    pixels.quantize(64, Image.Quantize.MAXCOVERAGE).save(png, "PNG")
    return embedded(png.getvalue())


def draw(
    root: Path, files: Sequence[str], caption: str, compose: Callable[..., Figure]
) -> PageFigure:
    """Write its files, and return it as the page shows it."""
    save(compose, paths := [root / name for name in files])
    png, pdf = paths
    wide, narrow = _small(png.read_bytes()), _small(for_a_phone(compose))
    return PageFigure(png.stem, files, caption, wide, narrow, download("PDF", pdf))
