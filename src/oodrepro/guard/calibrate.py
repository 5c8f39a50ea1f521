"""Give a saved verifier new calibration images. What it has learned stays as it is."""

import logging
from pathlib import Path

import numpy as np

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.detectors.calibration import Calibrated, require_enough
from oodrepro.formats.detectors import save_recalibrated
from oodrepro.guard.outputs import require_writable_file
from oodrepro.guard.own_detector import MethodSource
from oodrepro.guard.predictions import read_predictions
from oodrepro.guard.verifier import Verifier
from oodrepro.guard.verify import require_one_source_of_labels

logger = logging.getLogger(__name__)


def _true_labels(collection: Collection, names: list[str], classes: Classes) -> list[int] | None:
    """None unless every image lies in one of these classes."""
    try:
        labels = collection.labels(names)
    except UserError as error:
        cause = str(error).partition(". ")[0]
    else:
        meanings = classes.meanings(labels)
        found = [index for label in labels if (index := meanings[label]) is not None]
        if len(found) == len(labels):
            return found
        cause = f"'{next(label for label in labels if meanings[label] is None)}' is not a class"
    logger.info("%s, so the verifier's own labels serve.", cause)
    return None


@isolated()
def calibrate(
    verifier: Location,
    images: Location,
    out: Location,
    *,
    accept: float | None = None,
    per_class: bool | None = None,
    predictions: Location | None = None,
    model: ModelSource | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    detector: MethodSource | None = None,
    encoder: Location | None = None,
    device: str = "auto",
) -> None:
    """Write the verifier to `out`, with p-values from `images`, which it was not fitted on.

    Their labels come from `predictions`, `model`, their classes, or else the verifier itself.
    `accept` and `per_class` stay as they were unless given.
    """
    require_one_source_of_labels(predictions, model)
    require_writable_file(Path(out), verifier, images, predictions, model, class_map, detector)
    collection = Collection(images)
    loaded = Verifier(
        verifier,
        model,
        size=size,
        class_map=class_map,
        detector=detector,
        encoder=encoder,
        device=device,
    )
    before, classes = loaded._calibrated, Classes(loaded.classes)
    accept = before.keep if accept is None else accept
    per_class = before.labels is not None if per_class is None else per_class
    names, given = collection.names(), None
    require_enough(accept, len(names))
    if predictions is not None:
        given = read_predictions(Path(predictions), names, classes, collection.root)
    elif model is None:
        given = _true_labels(collection, names, classes)
    collection.depth = loaded._made.depth
    judged = loaded._verdicts(collection.images(), given)
    verdicts = list(progress(judged, "Calibrating", len(names)))
    collection.require_depth(loaded._made.depth)
    scores = np.array([verdict.score for verdict in verdicts])
    labels = np.array([classes.index(verdict.label) for verdict in verdicts])
    calibrated = Calibrated(before.detector, accept, scores, labels if per_class else None)
    calibrated.require_usable(classes.names)
    header = loaded._made.model_copy(update={"depth": collection.depth})
    save_recalibrated(Path(verifier), Path(out), header, calibrated)
    logger.info(
        "Calibrated on %d images, to accept %g%% of %s. Before, it accepted %.1f%% of these.",
        len(names),
        100 * accept,
        "each class" if per_class else "good ones",
        100 * np.mean([verdict.accepted for verdict in verdicts]),
    )
