"""A predictions file: one label for each image.

It is UTF-8 text with the columns `image` and `label`, in any order or letter case, between commas,
semicolons, tabs or bars. A path may be longer or shorter than the image's name, if only one image
fits. A label is a class name in any letter case, or an index from 0.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from oodrepro.core.errors import UserError
from oodrepro.core.spelling import composed, plain, thousands_complaint, whole_number
from oodrepro.core.spreadsheets import read_rows
from oodrepro.data.classes import Classes

# Of an image that needs none.
NO_LABEL = -1


def _spelling(path: str) -> str:
    number = whole_number(path)
    spelled = composed(path).removeprefix("'").replace("\\", "/").removeprefix("./")
    return spelled if number is None else str(number)


def _endings(path: str) -> list[str]:
    """a/b/c, then b/c, then c."""
    parts = plain(path).casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _labels_by_path(path: Path, classes: Classes, images: int) -> dict[str, int]:
    if not path.is_file():
        raise UserError(f"{path} is not a file. Name the CSV file of predictions.")
    rows = list(read_rows(path, ("image", "label")))
    meanings = classes.meanings([row["label"] for row in rows if row["label"]])
    labels: dict[str, int] = {}
    for row in rows:
        image, label = row["image"], row["label"]
        if doubt := thousands_complaint(image, images):
            raise row.refusal(doubt)
        if (doubt := thousands_complaint(label, len(classes))) and label not in classes.names:
            raise row.refusal(doubt)
        if (index := meanings[label] if label else NO_LABEL) is None:
            raise row.refusal(classes.complaint(label))
        if labels.setdefault(_spelling(image), index) != index:
            raise row.refusal(f"'{image}' has another label above. Keep one.")
    return labels


def read_predictions(
    path: Path,
    names: Sequence[str],
    classes: Classes,
    root: str = "",
    first_needing: Callable[[list[str]], str | None] = lambda names: names[0],
) -> list[int]:
    """The class of each name. Of the other rows, the one that ends most like `root`/name serves.

    `first_needing` gets the names that have no label, and gives one that may not go without.
    """
    rows = _labels_by_path(path, classes, len(names))
    spelled = [_spelling(name) for name in names]
    whole: dict[str, set[int]] = defaultdict(set)
    by_ending: dict[str, set[int]] = defaultdict(set)
    for row in rows.keys() - set(spelled):
        whole[_endings(row)[0]].add(rows[row])
        for ending in _endings(row):
            by_ending[ending].add(rows[row])
    sharing = Counter(ending for name in spelled if name not in rows for ending in _endings(name))

    def candidates(name: str) -> set[int]:
        own = _endings(name)
        longer = _endings(f"{composed(root)}/{name}")[: -len(own)]
        attempts = (
            *(whole.get(ending) for ending in longer),
            {rows[name]} if name in rows else None,
            *(by_ending.get(ending) for ending in (*longer, own[0])),
        )
        if found := next(filter(None, attempts), None):
            return found
        shorter = next((ending for ending in own if ending in whole), None)
        if shorter and sharing[shorter] > 1:
            raise _ambiguous(path, name)
        return whole[shorter] if shorter else set()

    labels = []
    for name in spelled:
        if len(found := candidates(name)) > 1:
            raise _ambiguous(path, name)
        labels.append(min(found, default=NO_LABEL))
    lacking = [name for name, label in zip(names, labels, strict=True) if label == NO_LABEL]
    if lacking and (needing := first_needing(lacking)) is not None:
        if candidates(_spelling(needing)):
            raise UserError(f"{path}: '{needing}' has no label. Fill it in.")
        raise UserError(f"{path} has no prediction for {needing}. Add a row for it.")
    return labels


def _ambiguous(path: Path, name: str) -> UserError:
    return UserError(f"{path} is ambiguous about {name}. Give each image by that full name.")
