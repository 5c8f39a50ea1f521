"""A text file with an image's path and its label on each line, as OpenOOD has them."""

import re
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from oodrepro.core.errors import UserError
from oodrepro.core.spreadsheets import lines_of, read_text
from oodrepro.data import limits
from oodrepro.data.formats import foreign_format, is_image

_LIMIT_MB = 100
# Matched from a line's end backwards, which takes linear time: a label, with its separators.
_END = re.compile(r'[\s,;]*+(?:"?(?:0\.)?(?P<label>\d{1,18}-?)"?[\s,;]++)?"?')
# OpenOOD keeps its images in these, beside the folder of its lists.
_HOMES = ("", "images_classic", "images_largescale")
_PATHS_TRIED = 100


class ImageList(NamedTuple):
    root: Path
    # By path. None where it is negative or missing, as for OOD images.
    labels: dict[str, str | None]


def is_list(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.is_file()


def _root(path: Path, names: list[str]) -> Path:
    for folder in (folder / home for folder in path.absolute().parents for home in _HOMES):
        if any((folder / name).is_file() for name in names[:_PATHS_TRIED]):
            return folder
    raise UserError(
        f"{path} lists {names[0]}, which is not below that file's folder, a folder above it, or "
        f"their {' or '.join(_HOMES[1:])}. Put the images there."
    )


def _path_and_label(line: str) -> tuple[str, str]:
    end = _END.match(line[::-1])
    assert end
    return line[: len(line) - end.end()].removeprefix('"'), (end["label"] or "")[::-1]


def read_list(path: Path) -> ImageList:
    labels: dict[str, str | None] = {}
    for number, line in enumerate(map(str.strip, lines_of(read_text(path, _LIMIT_MB))), 1):
        spelled, digits = _path_and_label(line)
        name = PurePosixPath(spelled.replace("\\", "/"))
        if not (is_image(name) or foreign_format(name)):
            # A title, a header, a comment or an empty row.
            if not spelled or line.startswith("#") or not (labels or digits or "/" in line):
                continue
            raise UserError(f"{path}, line {number}: write an image's path, and then its label.")
        label = None if (digits or "-")[0] == "-" else str(int(digits))
        if labels.setdefault(str(name), label) != label:
            raise UserError(f"{path}, line {number}: {name} has another label above. Keep one.")
        limits.require_within(len(labels), limits.MAX_FILES, "files", path)
    if not labels:
        raise UserError(f"{path} lists no images. Write a path and a label on each line.")
    return ImageList(_root(path, list(labels)), labels)
