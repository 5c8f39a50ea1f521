"""A predictions file: one label for each image."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from oodrepro.errors import UserError
from oodrepro.own.classes import Classes, composed, whole_number
from oodrepro.spreadsheets import read_records

# Several rows or several images would fit.
_AMBIGUOUS = -1


def _spelling(path: str) -> str:
    number = whole_number(path)
    plain = composed(path).removeprefix("'").replace("\\", "/").removeprefix("./")
    return plain if number is None else str(number)


def _endings(path: str) -> Iterator[str]:
    """a/b/c, then b/c, then c."""
    parts = path.casefold().split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _labels_by_path(path: Path, classes: Classes) -> dict[str, int]:
    rows = [(r.line, r["image"], r["label"]) for r in read_records(path, ("image", "label"))]
    meanings = classes.meanings([label for _, _, label in rows if label])
    labels: dict[str, int] = {}
    for line, image, label in rows:
        if not label:
            raise UserError(f"{path}, line {line}: '{image}' has no label. Fill it in.")
        if (index := meanings[label]) is None:
            raise UserError(f"{path}, line {line}: {classes.complaint(label)}")
        if labels.setdefault(_spelling(image), index) != index:
            raise UserError(f"{path}, line {line}: '{image}' has another label above. Keep one.")
    return labels


def read_predictions(path: Path, names: Sequence[str], classes: Classes) -> list[int]:
    """The class of each name. A row may give a longer or a shorter path, if only one image fits."""
    exact = _labels_by_path(path, classes)
    spelled = [_spelling(name) for name in names]
    unmatched = [name for name in spelled if name not in exact]
    spare = exact.keys() - set(spelled)
    owners: dict[str, list[str]] = defaultdict(list)
    for name in unmatched:
        for ending in _endings(name):
            owners[ending].append(name)
    whole = {name.casefold() for name in unmatched}
    for row in spare:
        # The longest ending of the row that is a whole name, or the row as the ending of a name.
        ending = next((e for e in _endings(row) if e in whole), row.casefold())
        fitting = [name for name in owners[ending] if name.casefold() == ending] or owners[ending]
        for name in fitting:
            clash = len(fitting) > 1 or exact.get(name, exact[row]) != exact[row]
            exact[name] = _AMBIGUOUS if clash else exact[row]
    for name, spelling in zip(names, spelled, strict=True):
        if spelling not in exact:
            raise UserError(f"{path} has no prediction for {name}. Add a row for it.")
        if exact[spelling] == _AMBIGUOUS:
            raise UserError(f"{path} is ambiguous about {name}. Give each image by that full name.")
    return [exact[spelling] for spelling in spelled]
