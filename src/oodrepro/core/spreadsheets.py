"""CSV files as spreadsheets save them, and as spreadsheets can safely open them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from oodrepro.core.errors import UserError
from oodrepro.core.spelling import loosely

LIMIT_MB = 20

# For a table with no header: the names of its columns if this is one of its rows, or else none.
Implied = Callable[[list[str]], list[str]]

_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER = 50
# It comes along when a table is copied from a README.
_CODE_FENCE = re.compile(r"^```\w*[ \t]*$", re.MULTILINE)
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# A dash, or a number with its sign, is no formula.
_HARMLESS = re.compile(r"-|[+-]\d+(\.\d+)?(e[+-]\d+)?")


@dataclass(frozen=True)
class CsvRow:
    """One row, by column name. A column that the file lacks is empty."""

    path: Path
    line: int
    fields: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.fields.get(column, "")

    def refusal(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.line}: {problem}")


def read_text(path: Path, limit_mb: int) -> str:
    if path.stat().st_size > limit_mb * 10**6:
        raise UserError(f"{path} is over the limit of {limit_mb} MB. Supply a part of it.")
    try:
        return _CODE_FENCE.sub("", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it in UTF-8.") from error


def lines_of(text: str) -> Iterator[str]:
    """With their ends, and one at a time."""
    return (found[0] for found in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _rows(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, [field.strip() for field in row]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Check its quotes.") from error


def _names(row: list[str]) -> list[str]:
    return [loosely(field).replace(" ", "_") for field in row]


def _find_header(
    text: str, required: Sequence[str], path: Path, implied: Implied | None
) -> tuple[str, int, list[str]]:
    """The separator, the line and the names of the first row that has the required columns."""
    for separator in _SEPARATORS:
        for line, row in islice(_rows(text, separator, path), _LINES_ABOVE_HEADER):
            if set(required) <= set(names := _names(row)):
                return separator, line, names
    for separator in _SEPARATORS:
        for line, row in islice(_rows(text, separator, path), _LINES_ABOVE_HEADER):
            if implied and (names := implied(row)):
                return separator, line - 1, names
    raise UserError(f"{path} has no header with the columns {' and '.join(required)}. Add one.")


def read_rows(path: Path, required: Sequence[str]) -> Iterator[CsvRow]:
    """The rows under the header. Titles above it, empty rows and its repeats are skipped."""
    return rows_of(read_text(path, LIMIT_MB), path, required)


def rows_of(
    text: str, path: Path, required: Sequence[str], implied: Implied | None = None
) -> Iterator[CsvRow]:
    separator, header_line, names = _find_header(text, required, path, implied)
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{path}, line {header_line}: two columns are named {twice[0]}. Keep one.")
    width = max(index for index, name in enumerate(names) if name) + 1
    for line, fields in _rows(text, separator, path):
        # The first name alone rules out nearly every row, and reading names is slow.
        is_header = _names(fields[:1]) == names[:1] and _names(fields) == names
        if line > header_line and any(fields) and not is_header:
            row = CsvRow(path, line, dict(zip(names, fields, strict=False)))
            if any(fields[width:]):
                raise row.refusal(
                    f"there are more fields than columns. Quote any that holds {separator!r}."
                )
            yield row


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return round(value, 4) + 0.0 if isinstance(value, float) else value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    lines: list[str] = []
    # The writer quotes only the line breaks that it uses itself.
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(_field, row) for row in rows)
    return "".join(line.removesuffix("\r\n") + "\n" for line in lines)
