"""Judge a stream of images, and write a row for each."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress
from oodrepro.data.archives import numeric_order
from oodrepro.data.collection import Collection, Location
from oodrepro.data.decoding import UnreadableError
from oodrepro.data.depth import Depth
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.evaluation.drift import Drift
from oodrepro.guard.drift import drift_in
from oodrepro.guard.outputs import PAGE, VERDICTS, require_writable_file
from oodrepro.guard.own_detector import MethodSource
from oodrepro.guard.predictions import read_predictions
from oodrepro.guard.record import Guard
from oodrepro.guard.verdict_files import (
    COLUMNS,
    LIKENESS,
    OWN,
    require_only_verdicts,
    write_verdicts,
)
from oodrepro.guard.verdict_report import write_report
from oodrepro.guard.verdicts import Verdict, require_class_order, verdicts_of
from oodrepro.guard.verifier_file import read_guard


class Tally(NamedTuple):
    """What `verify` found: how many `images` there were, and how many it `accepted`.

    `drift` is None for fewer than 20 images. `unreadable` gives the reason for each image that
    could not be read, by its name.
    """

    images: int
    accepted: int
    drift: Drift | None
    unreadable: dict[str, str]


def require_one_source_of_labels(predictions: object, model: object) -> None:
    if predictions is not None and model is not None:
        raise UserError("Labels come from a predictions file or from a model. Give only one.")


def _first_readable(collection: Collection, depth: Depth, names: list[str]) -> str | None:
    attempts = zip(names, collection.attempts(depth, set(names)), strict=True)
    return next((name for name, image in attempts if not isinstance(image, UnreadableError)), None)


def _columns(guard: Guard, verdicts: list[Verdict], *, explain: bool, is_told: bool) -> list[str]:
    has_reason = explain or any(each.unreadable for each in verdicts)
    # Under labels from outside, `drift` needs the guard's own too.
    has_own = is_told and not guard.reads_model and guard.calibration.own
    return [
        *COLUMNS,
        *(["reason"] if has_reason else ()),
        *(LIKENESS if explain and isinstance(guard.detector, PretrainedVerifier) else ()),
        *(OWN if has_own else ()),
    ]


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
    """Accept or reject each image of a set, and write the verdicts to a CSV file.

    Each image is judged under its label from `predictions`, from `model`, or else from the guard
    itself. An image that cannot be read is rejected.

    Args:
        verifier: The guard's file.
        images: A set of images, or one image file.
        out: The CSV file to write, with the columns image, label, score, p_value and accepted.
        explain: Add the reason for each rejection. A pretrained verifier also adds the class that
            fits best, and the nearest training images if it has kept them.
        report: An HTML page to write, which shows the lowest-scoring images.
        predictions, model, size, class_map, detector, encoder, accept, device: See
            `help(oodrepro)`.

    Returns:
        A `Tally`, with the fields `images`, `accepted`, `drift` and `unreadable`.

    Example:
        >>> tally = oodrepro.verify("guard", "new", "verdicts.csv")
        >>> print(f"Accepted {tally.accepted} of {tally.images}")
    """
    require_one_source_of_labels(predictions, model)
    if report and Path(report).resolve() == Path(out).resolve():
        raise UserError(f"{out} is given as both --out and --report. Name two files.")
    require_writable_file(Path(out), VERDICTS, predictions)
    require_only_verdicts(Path(out))
    if report:
        require_writable_file(Path(report), PAGE)
    collection = Collection(images, complete=True)
    guard = read_guard(
        verifier,
        model,
        size=size,
        class_map=class_map,
        detector=detector,
        encoder=encoder,
        accept=accept,
        device=device,
    )
    names, labels = collection.names(), None
    if predictions is not None:
        needing = partial(_first_readable, collection, guard.depth)
        labels = read_predictions(Path(predictions), names, guard.classes, collection.root, needing)
    judged = verdicts_of(guard, collection.attempts(guard.depth), labels)
    verdicts = list(progress(judged, "Verifying", len(names)))
    require_class_order(guard, verdicts)
    columns = _columns(guard, verdicts, explain=explain, is_told=bool(labels or guard.model))
    write_verdicts(Path(out), names, verdicts, columns, guard.header.classes)
    if report:
        write_report(Path(report), guard, collection, names, verdicts)
    by_name = sorted(zip(names, verdicts, strict=True), key=lambda row: numeric_order(Path(row[0])))
    return Tally(
        len(names),
        sum(each.accepted for each in verdicts),
        drift_in(guard, [each for _, each in by_name]),
        {name: each.reason for name, each in zip(names, verdicts, strict=True) if each.unreadable},
    )
