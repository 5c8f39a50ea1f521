"""Fill a page's template. It escapes every text, and its policy lets nothing remote load."""

import hashlib
import io
from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from oodrepro.papers import names
from oodrepro.report.page import addresses

_TYPES = {
    ".csv": "text/csv",
    ".md": "text/markdown",
    ".tex": "application/x-tex",
    ".pdf": "application/pdf",
    ".png": "image/png",
}


class Download(NamedTuple):
    label: str
    name: str
    address: str


def embedded(contents: bytes, ending: str = ".png") -> str:
    return f"data:{_TYPES[ending]};base64,{b64encode(contents).decode()}"


def download(label: str, path: Path, name: str = "") -> Download:
    return Download(label, name or path.name, embedded(path.read_bytes(), path.suffix))


_PACKAGE = "oodrepro.report.page"


def _picture(pixels: NDArray[np.uint8]) -> str:
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG", compress_level=1)
    return embedded(png.getvalue())


def _allowed(text: str) -> str:
    """How a content security policy names one inline script or style."""
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def assets(*names: str) -> str:
    return "".join((files(_PACKAGE) / "templates" / name).read_text("utf-8") for name in names)


def filled(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader(_PACKAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(picture=_picture, allowed=_allowed, counted=_counted)
    environment.globals.update(
        names=names, address=addresses.address, cell_address=addresses.cell_address
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(context, style=assets("style.css"))
