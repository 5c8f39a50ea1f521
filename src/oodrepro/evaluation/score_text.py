"""One column or one row of scores, as people save them. What is ambiguous is refused."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise, starmap
from typing import NamedTuple

import numpy as np

from oodrepro.core.errors import UserError
from oodrepro.core.spreadsheets import lines_of
from oodrepro.evaluation.metrics import Floats

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_MISSING = re.compile(r"-?nan|n/?a|null|none|missing|error|#[\w/]+[!?]|#n/a", re.IGNORECASE)
_WITH_DECIMAL_COMMA = re.compile(r"[+-]?(\d+(,\d+)?(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# No column of whole numbers is written like these: -0,5 or 1,05.
_SURELY_DECIMAL = re.compile(r"-0,\d.*|.*,0\d.*")
_STARTS_WITH_LETTER = re.compile(r"\W*[^\W\d]")
# A score with something before it, such as "about 0.5" or "O.5".
_ENDS_IN_DECIMALS = re.compile(r"(\s[+-]?\d+|^\w)[.,]\d+(e[+-]?\d+)?\W*$", re.IGNORECASE)
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}[^\S\t]\d{3}(?!\d)")
_WORD = re.compile(r'[^\s;"]+')
_FIELD = re.compile(r'[^\s;",]+')
_CELL = re.compile(r'[^\t;",]+')
_LINES_AT_ONCE, _LEADING_LINES = 50_000, 500
_PADDING = ' \t;",'


class _Line(NamedTuple):
    source: str
    number: int
    text: str

    def refusal(self, value: str, problem: str) -> UserError:
        shown = value if len(value) <= 40 else value[:37] + "..."
        return UserError(f"{self.source}, line {self.number}: {shown!r} {problem}")

    @property
    def words(self) -> list[str]:
        """The line split at everything but commas."""
        return [word for found in _WORD.findall(self.text) if (word := found.strip(","))]


def parse_scores(text: str, source: str) -> Floats:
    """The scores in `text`. Errors name `source`."""

    def numbered() -> Iterator[_Line]:
        return (_Line(source, n, line.rstrip("\n")) for n, line in enumerate(lines_of(text), 1))

    lines = (each for each in numbered() if _FIELD.search(each.text) and each.text[:2] != "# ")
    heading = _Line(source, 0, "")
    for line in lines:
        if not _is_heading(line.text):
            if '""' in text and '"' not in line.text:
                _refuse_pandas_gap(islice(numbered(), heading.number, None))
            return _in_parts(chain([line], lines), heading.text)
        heading = line
    if heading.number:
        raise heading.refusal(heading.text, "is not a number. Write one score per line.")
    return np.empty(0)


def parse_cells(cells: Iterable[tuple[int, str]], source: str) -> Floats:
    """The scores in one column of a table, each with its line's number."""

    def as_line(number: int, cell: str) -> _Line:
        if len((line := _Line(source, number, f'"{cell}"')).words) != 1:
            raise line.refusal(cell, "is not one score. Mend it, or delete the row.")
        return line

    return _in_parts(starmap(as_line, cells), "score")


def _in_parts(lines: Iterator[_Line], heading: str) -> Floats:
    """Each later part is read under the first lines, so that all must be written alike."""
    first = list(islice(lines, _LINES_AT_ONCE))
    parts, lead = [np.array(_scores(first, heading) if first else [])], first[:_LEADING_LINES]
    while part := list(islice(lines, _LINES_AT_ONCE)):
        parts.append(np.array(_scores(lead + part, heading)[len(lead) :]))
    return np.concatenate(parts)


def _scores(body: list[_Line], heading: str) -> list[float]:
    for line in body:
        _refuse_text(line)
        _refuse_spaced_thousands(line)
    if _has_decimal_commas(body, heading):
        rows = [[word.replace(",", ".") for word in line.words] for line in body]
    else:
        rows = [_fields(line) for line in body]
    _refuse_columns(body, rows, heading)
    if not heading:
        _refuse_pandas_heading(body[0], rows)
    return [float(value) for row in rows for value in row]


def _is_heading(text: str) -> bool:
    """Whether a line is words. A damaged or missing first score must not pass for a title."""
    cells = [cell.strip() for cell in _CELL.findall(text)]
    return (
        _STARTS_WITH_LETTER.match(text) is not None
        and not _ENDS_IN_DECIMALS.search(text)
        and not _NUMBER.fullmatch(_FIELD.findall(text)[0])
        and not any(_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell) for cell in cells)
    )


def _refuse_text(line: _Line) -> None:
    for field in _FIELD.findall(line.text):
        if not _NUMBER.fullmatch(field):
            raise line.refusal(field, "is not a number. Keep only the scores, one per line.")


def _refuse_spaced_thousands(line: _Line) -> None:
    """Only a row that has nothing but spaces between its scores can hold `1 234`."""
    if re.search(r"[,;\t]", line.text) and (found := _SPACED_THOUSANDS.search(line.text)):
        raise line.refusal(found[0], "could be one score or two. Remove the space.")


def _named_columns(heading: str) -> int:
    return len(_CELL.findall(heading.strip(_PADDING)))


def _has_decimal_commas(body: list[_Line], heading: str) -> bool:
    words = [(line, word) for line in body for word in line.words]
    commas = [(line, word) for line, word in words if "," in word]
    if not commas or not all(_WITH_DECIMAL_COMMA.fullmatch(word) for _, word in words):
        return False
    line, word = commas[0]
    if all(_THOUSANDS.fullmatch(word) for _, word in commas):
        raise line.refusal(
            word, "could hold thousands or decimals. Use a decimal point, and no other mark."
        )
    delimited = any(mark in line.text for mark in ';\t"')
    if not delimited and "," in heading.strip(_PADDING):
        return False
    if (
        delimited
        or (heading and len(body) > 1)
        or any(_SURELY_DECIMAL.fullmatch(word) for _, word in commas)
        or (len(commas) > 1 and all(word.startswith("0,") for _, word in commas))
    ):
        return True
    raise line.refusal(
        word, "could be one score or two columns. Write one score per line, with a decimal point."
    )


def _fields(line: _Line) -> list[str]:
    # Commas separate values only where nothing else does, and never inside quotes.
    if len(line.words) > 1 or '"' in line.text:
        for word in line.words:
            if "," in word:
                raise line.refusal(
                    word, "has an unclear comma. Write one score per line, with a decimal point."
                )
    return _FIELD.findall(line.text)


def _refuse_columns(body: list[_Line], rows: list[list[str]], heading: str) -> None:
    mend = "Keep only the column of scores, with a decimal point, or head it score."
    if len(rows) > 1 or len(rows[0]) == _named_columns(heading):
        for line, row in zip(body, rows, strict=True):
            if len(row) > 1:
                raise line.refusal(line.text, f"has {len(row)} columns. {mend}")
    for above, line in pairwise(body):
        if _empty_cells_before(line.text) != _empty_cells_before(above.text):
            raise line.refusal(line.text, f"is in another column than the score above. {mend}")


def _empty_cells_before(text: str) -> int:
    padding = text[: len(text) - len(text.lstrip(_PADDING))]
    return sum(padding.count(separator) for separator in ",;\t")


def _refuse_pandas_gap(lines: Iterable[_Line]) -> None:
    """pandas writes a lone NaN as two quotes. Where scores are quoted too, that is an empty row."""
    for line in lines:
        if line.text == '""':
            raise line.refusal(line.text, "is a missing score. Fill it in, or delete the line.")


def _refuse_pandas_heading(first: _Line, rows: list[list[str]]) -> None:
    """pandas heads an unnamed column with 0, and never writes a float without its point."""
    if (
        rows[0] == ["0"]
        and len(rows) > 1
        and all("." in row[0] or "e" in row[0] for row in rows[1:])
    ):
        raise first.refusal(
            "0", "could be a column's name or a score. Delete the line, or write 0.0."
        )
