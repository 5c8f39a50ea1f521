"""The file of verdicts that `verify` writes, and the lines that `serve.py` prints."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from oodrepro.core.errors import UserError
from oodrepro.core.spelling import plain, visible
from oodrepro.core.spreadsheets import CsvRow, csv_text, read_text, rows_of
from oodrepro.core.storage import atomic, stream_behind
from oodrepro.data.archives import numeric_order
from oodrepro.data.classes import Classes
from oodrepro.detectors.pretrained_verifier import NEAREST
from oodrepro.guard.verdicts import UNREADABLE, Verdict

COLUMNS = ("image", "label", "score", "p_value", "accepted")
LIKENESS = ("looks_like", *(f"nearest_{rank + 1}" for rank in range(NEAREST)))
OWN = ("own_label", "own_score")

_LIMIT_MB = 200


def require_only_verdicts(out: Path) -> None:
    """A column that the user has added, with or without a name, would be lost."""
    if not out.is_file() or stream_behind(out) is not None:
        return
    with out.open(encoding="utf-8", errors="replace", newline="") as file:
        rows = csv.reader(file)
        header = next(rows, [])
        is_ours = set(header) <= {*COLUMNS, "reason", *LIKENESS, *OWN}
        if not is_ours or any(any(row) and len(row) != len(header) for row in rows):
            raise UserError(
                f"{out} holds more than verdicts, and that would be lost. Name another file."
            )


def write_verdicts(
    out: Path,
    names: Sequence[str],
    verdicts: Sequence[Verdict],
    columns: Sequence[str],
    classes: Sequence[str],
) -> None:
    # A file name need not be valid text.
    options = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with atomic(out) as unfinished, unfinished.open("w", -1, **options) as file:
        file.write(csv_text([columns]))
        for name, each in zip(names, verdicts, strict=True):
            # A confident model's scores differ only far behind the point.
            numbers = (f"{each.score:.9g}", f"{each.p_value:.6f}")
            row = dict(zip(COLUMNS, (name, each.label, *numbers, each.accepted), strict=True))
            row |= zip(LIKENESS, (each.looks_like, *each.nearest), strict=False)
            row["reason"] = each.reason
            if each.own:
                row |= zip(OWN, (classes[each.own[0]], f"{each.own[1]:.9g}"), strict=True)
            file.write(csv_text([[row.get(column, "") for column in columns]]))


def _number(row: CsvRow, column: str) -> float:
    try:
        # A spreadsheet leaves the cell of a NaN empty.
        return float(plain(row[column]).removeprefix("'").replace(",", ".") or math.nan)
    except ValueError:
        raise row.refusal(f"the {column} '{row[column][:40]}' is not a number.") from None


def _class(row: CsvRow, column: str, classes: Classes) -> int:
    if (index := classes.named(visible(row[column]))) is None:
        raise row.refusal(f"{classes.complaint(row[column])} Is this the guard that wrote it?")
    return index


def _verdict(row: CsvRow, classes: Classes) -> Verdict:
    score, p_value = _number(row, "score"), _number(row, "p_value")
    if not 0 <= p_value <= 1:
        raise row.refusal(f"the p_value '{row['p_value']}' does not lie between 0 and 1.")
    is_blank = math.isnan(score) and not row["label"]
    if is_blank or row["reason"].lower().startswith(UNREADABLE.strip()):
        return Verdict("", score, p_value, False, UNREADABLE)
    if math.isnan(score) and p_value:
        raise row.refusal("the score is missing. Fill it in, or take the row out.")
    label = _class(row, "label", classes)
    own = (_class(row, OWN[0], classes), _number(row, OWN[1])) if row[OWN[1]] else None
    accepted = row["accepted"].lower() == "true"
    return Verdict(classes.names[label], score, p_value, accepted, row["reason"], own=own)


def _as_served(row: list[str]) -> list[str]:
    """`serve.py` prints no header."""
    is_verdict = len(row) >= len(COLUMNS) and plain(row[4]).lower() in ("true", "false")
    return [*COLUMNS, "reason"] if is_verdict else []


def read_verdicts(path: Path, classes: Classes) -> list[Verdict]:
    """In the order of the images' names, however the rows were sorted."""
    rows = sorted(
        rows_of(read_text(path, _LIMIT_MB), path, COLUMNS[:4], _as_served),
        key=lambda row: numeric_order(PurePosixPath(row["image"])),
    )
    return [_verdict(row, classes) for row in rows]
