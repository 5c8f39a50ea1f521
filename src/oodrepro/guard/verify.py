"""Judge a stream of images, and write a row for each."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress
from oodrepro.core.spreadsheets import csv_text
from oodrepro.core.storage import atomic
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.data.decoding import UnreadableError
from oodrepro.data.depth import Depth
from oodrepro.detectors.base import NEAREST
from oodrepro.evaluation.drift import Drift
from oodrepro.guard.outputs import PAGE, VERDICTS, require_writable_file
from oodrepro.guard.own_detector import MethodSource
from oodrepro.guard.predictions import read_predictions
from oodrepro.guard.verdict_report import write_report
from oodrepro.guard.verifier import Verdict, Verifier

_COLUMNS = ("image", "label", "score", "p_value", "accepted", "reason")
_LIKENESS = ("looks_like", *(f"nearest_{rank + 1}" for rank in range(NEAREST)))


class Tally(NamedTuple):
    images: int
    accepted: int
    # None for too few images.
    drift: Drift | None
    # The reason for each image that could not be read, by its name.
    unreadable: dict[str, str]


def require_one_source_of_labels(predictions: object, model: object) -> None:
    if predictions is not None and model is not None:
        raise UserError("Labels come from a predictions file or from a model. Give only one.")


def _first_readable(collection: Collection, depth: Depth, names: list[str]) -> str | None:
    attempts = zip(names, collection.attempts(depth, set(names)), strict=True)
    return next((name for name, image in attempts if not isinstance(image, UnreadableError)), None)


def _write_rows(out: Path, names: list[str], verdicts: Sequence[Verdict], width: int) -> None:
    # A file name need not be valid text.
    options = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with atomic(out) as unfinished, unfinished.open("w", -1, **options) as file:
        file.write(csv_text([(*_COLUMNS, *_LIKENESS)[:width]]))
        for name, verdict in zip(names, verdicts, strict=True):
            numbers = (f"{verdict.score:.5f}", f"{verdict.p_value:.6f}")
            row = (name, verdict.label, *numbers, verdict.accepted, verdict.reason)
            likeness = (verdict.looks_like, *(verdict.nearest or [""] * NEAREST))
            file.write(csv_text([(*row, *likeness)[:width]]))


@isolated()
def verify(
    verifier: Location,
    images: Location,
    out: Location,
    *,
    predictions: Location | None = None,
    model: ModelSource | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    detector: MethodSource | None = None,
    encoder: Location | None = None,
    accept: float | None = None,
    explain: bool = False,
    report: Location | None = None,
    device: str = "auto",
) -> Tally:
    """Write `image, label, score, p_value, accepted` to the CSV file `out`.

    The labels come from `predictions`, from `model`, or else from the guard itself.
    `explain` adds the column `reason`, as does an image that cannot be read. Such images are
    rejected, and listed in the result's `unreadable`. Its `drift` judges the rest as a whole.
    With a pretrained verifier, `explain` also adds `looks_like`, and the nearest training images
    if it has kept them.
    `report` names an HTML page that shows the worst images.
    """
    require_one_source_of_labels(predictions, model)
    if report and Path(report).resolve() == Path(out).resolve():
        raise UserError(f"{out} is named for the rows and for the report. Name two files.")
    require_writable_file(Path(out), VERDICTS, predictions)
    if report:
        require_writable_file(Path(report), PAGE)
    collection = Collection(images, complete=True)
    loaded = Verifier(
        verifier,
        model,
        size=size,
        class_map=class_map,
        detector=detector,
        encoder=encoder,
        accept=accept,
        device=device,
    )
    names, depth, labels = collection.names(), loaded._depth, None
    if predictions is not None:
        classes, needing = Classes(loaded.classes), partial(_first_readable, collection, depth)
        labels = read_predictions(Path(predictions), names, classes, collection.root, needing)
    judged = loaded._verdicts(collection.attempts(depth), labels)
    verdicts = list(progress(judged, "Verifying", len(names)))
    loaded._checked(verdicts, by_model=labels is None)
    unreadable = {n: v.reason for n, v in zip(names, verdicts, strict=True) if v.unreadable}
    width = len(_COLUMNS) - (not explain and not unreadable)
    width += len(_LIKENESS) if explain and loaded._detector.exemplars() else 0
    _write_rows(Path(out), names, verdicts, width)
    if report:
        write_report(Path(report), loaded, collection, names, verdicts)
    accepted = sum(verdict.accepted for verdict in verdicts)
    return Tally(len(names), accepted, loaded.drift(verdicts), unreadable)
