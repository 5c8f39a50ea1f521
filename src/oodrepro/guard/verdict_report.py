"""Gather the pictures for the page of `verify --report`."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from oodrepro.core.storage import write_text
from oodrepro.data.collection import Collection
from oodrepro.data.decoding import UnreadableError
from oodrepro.data.pixels import Shape, fitted
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.guard.record import Guard
from oodrepro.guard.verdicts import Verdict
from oodrepro.report.page.verdicts import MOST_SHOWN, Case, Pictured, verdicts_page

_SIDE = 112


def _training_images(guard: Guard, names: set[str]) -> dict[str, Pictured]:
    made, detector = guard.header, guard.detector
    if not isinstance(detector, PretrainedVerifier) or guard.thumbnails is None:
        return {}
    labels = detector.likeness.labels
    return {
        name: Pictured(name, guard.thumbnails[row].numpy(), made.classes[labels[row]])
        for row, name in enumerate(made.remembered)
        if name in names
    }


def write_report(
    path: Path,
    guard: Guard,
    collection: Collection,
    names: Sequence[str],
    verdicts: Sequence[Verdict],
) -> None:
    """The worst images are read a second time, so that the others need not be held."""

    def rank(row: int) -> tuple[float, float]:
        return verdicts[row].p_value, np.nan_to_num(verdicts[row].score, nan=-math.inf)

    worst = sorted(range(len(names)), key=rank)[:MOST_SHOWN]
    wanted = {names[row] for row in worst}
    read = collection.attempts(guard.depth, wanted)
    pixels = {
        row: fitted(image, Shape(image.height, image.width).within(_SIDE))
        for row, image in zip((r for r, n in enumerate(names) if n in wanted), read, strict=True)
        if not isinstance(image, UnreadableError)
    }
    training = _training_images(guard, {n for row in worst for n in verdicts[row].nearest})

    def case(row: int) -> Case:
        found = verdicts[row]
        image = Pictured(names[row], pixels.get(row), found.label)
        nearest = [training[name] for name in found.nearest]
        return Case(image, found.p_value, found.accepted, found.reason, found.looks_like, nearest)

    accepted = sum(verdict.accepted for verdict in verdicts)
    write_text(path, verdicts_page(list(map(case, worst)), len(names), accepted))
