"""One column or one row of scores, as people save them. What is ambiguous is refused."""

import re
from array import array
from collections.abc import Iterable
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from oodrepro.core.errors import UserError
from oodrepro.core.spreadsheets import lines_of
from oodrepro.evaluation.metrics import Floats

_NUMBER = re.compile(r"[+-]?((\d+(\.\d*|,\d+)?|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_MISSING = re.compile(r"-?nan|n/?a|null|none|missing|error|#[\w/]+[!?]|#n/a", re.IGNORECASE)
# How a number uses its point or comma. No pair of whole numbers is written as -0,5 or 1,05.
_MARK = re.compile(
    r"(?P<point>.*\..*)|(?P<thousands>[+-]?[1-9]\d{0,2},\d{3})|(?P<decimal>-0,.*|.*,0\d.*)"
    r"|(?P<fraction>0,.*)|(?P<comma>.*,.*)"
)
_STARTS_WITH_LETTER = re.compile(r"\W*[^\W\d]")
# A score with something before it, such as "about 0.5" or "O.5".
_ENDS_IN_DECIMALS = re.compile(r"(\s[+-]?\d+|^\w)[.,]\d+(e[+-]?\d+)?\W*$", re.IGNORECASE)
_CELL = re.compile(r'[^\t;",]+')
_PADDING = ' \t;",'


class Entry(NamedTuple):
    """A line of a file, or a cell in that line."""

    line: int
    text: str

    def refusal(self, source: str, problem: str) -> UserError:
        shown = self.text if len(self.text) <= 40 else self.text[:37] + "..."
        return UserError(f"{source}, line {self.line}: {shown!r} {problem}")


def parse_cells(cells: Iterable[Entry], source: str, *, are_apart: bool = True) -> Floats:
    """Unless the cells `are_apart`, a comma inside one may also lie between two columns."""
    scores, marks = array("d"), dict[str | None, Entry]()
    for cell in cells:
        if not _NUMBER.fullmatch(cell.text):
            raise cell.refusal(source, "is not one number. Keep only the scores, one per line.")
        scores.append(float(cell.text.replace(",", ".")))
        if found := _MARK.fullmatch(cell.text):
            marks.setdefault(found.lastgroup, cell)
    if first := next((cell for kind, cell in marks.items() if kind != "point"), None):
        mend = "Write one score per line, with a decimal point."
        if "point" in marks or marks.keys() == {"thousands"}:
            raise first.refusal(source, f"has an unclear comma. {mend}")
        if not (are_apart or "decimal" in marks or marks.keys() == {"fraction"}):
            raise first.refusal(source, f"could be one score or two columns. {mend}")
    return np.array(scores)


def parse_scores(text: str, source: str) -> Floats:
    """The scores under any titles in `text`. Errors name `source`."""
    # pandas writes a lone NaN as two quotes. Where scores are quoted too, that is an empty row.
    gap = None if re.search(r'"[+-]?\d', text) else '""'
    numbered = (Entry(n, line.rstrip("\n")) for n, line in enumerate(lines_of(text), 1))
    lines = (each for each in numbered if each.text.strip(_PADDING) or each.text == gap)
    lines, heading, body = (each for each in lines if each.text[:2] != "# "), "", list[Entry]()
    for line in lines:
        if _is_heading(line.text):
            heading, body = line.text, []
            continue
        body.append(line)
        if line.text != gap:
            break
    if not (body := [*body, *islice(lines, 1)]):
        return np.empty(0)
    first = body[0]
    is_delimited, names = bool(re.search(r'[;\t"]', first.text)), len(_CELL.findall(heading))
    if len(body) == 1 and len(row := _row(first)) != names:
        return parse_cells(row, source, are_apart=is_delimited)
    if first.text == "0" and not heading and "." in body[-1].text:
        # pandas heads an unnamed column with 0, and never writes a float without its point.
        raise first.refusal(source, "could be a column's name. Delete the line, or write 0.0.")
    cells = (Entry(line, text.strip(_PADDING)) for line, text in chain(body, lines))
    return parse_cells(cells, source, are_apart=is_delimited or names == 1)


def _row(line: Entry) -> list[Entry]:
    """Commas separate scores only where nothing else does, and never inside quotes."""
    text = line.text.strip(_PADDING)
    separator = next((mark for mark in (";", "\t", '"', " ") if mark in line.text), ",")
    parts = [text] if _NUMBER.fullmatch(text) else text.split(separator)
    return [Entry(line.line, cell) for part in parts if (cell := part.strip(_PADDING))]


def _is_heading(text: str) -> bool:
    """Whether a line is words. A damaged or missing first score must not pass for a title."""
    cells = [cell.strip() for cell in _CELL.findall(text)]
    return (
        _STARTS_WITH_LETTER.match(text) is not None
        and not _ENDS_IN_DECIMALS.search(text)
        and not _NUMBER.fullmatch(text.split()[0])
        and not any(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell) for cell in cells)
    )
