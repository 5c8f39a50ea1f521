"""Read a user's scores from a `.npy`, OpenOOD's `.npz` or a text file."""

import logging
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from oodrepro.core.errors import UserError
from oodrepro.core.spelling import loosely, visible
from oodrepro.core.spreadsheets import CsvRow, read_text, rows_of
from oodrepro.evaluation.metrics import Floats, checked
from oodrepro.evaluation.score_text import Entry, parse_cells, parse_scores

logger = logging.getLogger(__name__)

LIMIT_MB = 50
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average|median):?", re.IGNORECASE)
_HEADER_WITHIN_CHARACTERS = 5000


def read_scores(path: Path) -> Floats:
    if path.stat().st_size > LIMIT_MB * 10**6:
        raise UserError(f"{path} is over the limit of {LIMIT_MB} MB. Supply a sample of it.")
    read = {".npy": _read_array, ".npz": _read_openood}.get(path.suffix.lower(), _read_text)
    return checked(read(path), str(path))


def _read_openood(path: Path) -> Floats:
    try:
        with zipfile.ZipFile(path) as archive, TemporaryDirectory() as folder:
            if archive.getinfo("conf.npy").file_size > LIMIT_MB * 10**6:
                raise UserError(f"{path} unpacks to over {LIMIT_MB} MB. Supply a sample of it.")
            return _read_array(Path(archive.extract("conf.npy", folder)), path)
    except KeyError:
        raise UserError(f"{path} has no array named conf. Save the scores under it.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(
            f"{path} is no whole .npz file. Write it again with numpy.savez."
        ) from error


def _read_array(path: Path, archive: Path | None = None) -> Floats:
    try:
        # Mapping checks the declared shape against the file's size, and refuses pickles.
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise UserError(
            f"{archive or path} is not a whole array of numbers. Write it again with numpy.save."
        ) from error
    if array.dtype.kind not in "biuf":
        raise UserError(
            f"{archive or path} holds {array.dtype}, not real numbers. Save it as float64."
        )
    return np.atleast_1d(np.array(array, np.float64).squeeze())


def _has_score_column(text: str) -> bool:
    """Whether a header names it beside other columns."""
    for line in text[:_HEADER_WITHIN_CHARACTERS].splitlines():
        names = [name for cell in re.split(r"[,;\t|]", line) if (name := cell.strip('" '))]
        if len(names) > 1 and "score" in map(loosely, names) and not line.startswith("# "):
            return True
    return False


def _score_cells(rows: Iterable[CsvRow]) -> Iterator[Entry]:
    """Without the totals at the table's foot."""
    foot: list[CsvRow] = []
    for row in rows:
        if any(map(_TOTAL.fullmatch, row.fields.values())):
            foot.append(row)
        elif foot:
            raise foot[0].refusal("this looks like a total, amid the scores. Delete or rename it.")
        else:
            yield Entry(row.line, row["score"])
    for row in foot:
        logger.warning("%s, line %d: a total is no score, and is left out.", row.path, row.line)


def _read_text(path: Path) -> Floats:
    text = visible(read_text(path, LIMIT_MB))
    if not _has_score_column(text):
        return parse_scores(text, str(path))
    return parse_cells(_score_cells(rows_of(text, path, ("score",))), str(path))
