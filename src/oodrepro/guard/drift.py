"""Test verdicts for drift, whether they come from a guard, from its exported file or from disk."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oodrepro.core.errors import UserError
from oodrepro.data.collection import Location
from oodrepro.evaluation.drift import Drift, drift_of
from oodrepro.guard.info import Contents, contents_of
from oodrepro.guard.record import Guard
from oodrepro.guard.references import References
from oodrepro.guard.verdict_files import read_verdicts
from oodrepro.guard.verdicts import Verdict

# Rounding may change so many p-values by more than so much.
_ROUNDED, _ROUNDING = 0.1, 0.006


def _usual_references(guard: Guard | Contents) -> References:
    """Those behind the p-value of an image that comes with no label."""
    given, own = guard.calibration.given, guard.calibration.own
    return given if guard.reads_model or own is None else own


def _of_verdicts(guard: Guard | Contents, verdicts: Iterable[Verdict]) -> Drift | None:
    read = [each for each in verdicts if not each.unreadable]
    pairs = [each.own or (guard.classes.index(each.label), each.score) for each in read]
    labels, scores = np.reshape(pairs, (-1, 2)).T
    good = guard.calibration.all_good()
    # An old file may not know its references' labels.
    return drift_of(scores, labels.astype(np.int64) * good.labels.any(), good)


def _of_p_values(guard: Guard, given: Sequence[Any]) -> Drift | None:
    try:
        p_values = np.array(given, np.float64).reshape(len(given))
    except (TypeError, ValueError):
        p_values = np.array([np.nan])
    if not ((p_values >= 0) & (p_values <= 1)).all():
        raise UserError("Give verdicts from `check`, or one p-value from 0 to 1 for each image.")
    good = guard.calibration.all_good()
    # What each calibration image would get if it were new: it must not count itself.
    theirs = _usual_references(guard).p_values(np.nextafter(good.scores, -np.inf), good.labels)
    return drift_of(p_values.round(6), None, good._replace(scores=theirs.round(6)))


def drift_in(guard: Guard, batch: Iterable[Verdict] | Iterable[float]) -> Drift | None:
    given = list(batch)
    verdicts = [each for each in given if isinstance(each, Verdict)]
    return (
        _of_verdicts(guard, verdicts) if len(verdicts) == len(given) else _of_p_values(guard, given)
    )


def _were_judged_by(references: References, guard: Contents, verdicts: list[Verdict]) -> bool:
    rows = [(each.score, guard.classes.index(each.label), each.p_value) for each in verdicts]
    scores, labels, p_values = np.reshape(rows, (-1, 3)).T
    differences = np.abs(references.p_values(scores, labels.astype(np.int64)) - p_values)
    return bool(np.sum(differences > _ROUNDING) <= _ROUNDED * len(rows))


def drift(verifier: Location, verdicts: Location) -> Drift | None:
    """Test whether a file of verdicts has drifted from the guard's calibration images.

    Args:
        verifier: The guard or the exported file that gave the verdicts.
        verdicts: The CSV file from `verify`, or the saved output of serve.py.

    Returns:
        A `Drift`, whose field `drifted` is the answer, or None for fewer than 20 verdicts.

    Example:
        >>> print(oodrepro.drift("guard", "verdicts.csv"))
    """
    guard = contents_of(Path(verifier))
    read = [each for each in read_verdicts(Path(verdicts), guard.classes) if not each.unreadable]
    scored = [each for each in read if each.p_value]
    is_usual = _were_judged_by(_usual_references(guard), guard, scored)
    if not (is_usual or _were_judged_by(guard.calibration.given, guard, scored)):
        raise UserError(
            f"The p-values in {verdicts} are not those that {verifier} gives these scores. "
            "Name the guard or the exported file that wrote them."
        )
    found = _of_verdicts(guard, read)
    is_told = not guard.reads_model and (guard.has_model or not is_usual)
    # A wrong label only lowers a score, so a batch that passes under a model's labels has passed.
    if found and found.drifted and is_told and not any(each.own for each in read):
        raise UserError(
            f"{found.low:.0%} of {verdicts} scores low, but under a model's labels, whose "
            "mistakes look like drift. To tell them apart, run `oodrepro verify` on the images, "
            "or serve a file that was exported without --model."
        )
    return found
