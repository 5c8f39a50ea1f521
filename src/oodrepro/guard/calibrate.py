"""Give a saved guard new calibration images. What it has learned stays as it is."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import stats
from torch import Tensor

from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.data.collection import Collection, Location
from oodrepro.guard.calibration import Calibration, Observed, own_labels
from oodrepro.guard.good_images import Good, class_indices_if_any, distinct, require_left
from oodrepro.guard.outputs import VERIFIER, require_writable_file
from oodrepro.guard.own_detector import MethodSource
from oodrepro.guard.own_model import checked
from oodrepro.guard.predictions import read_predictions
from oodrepro.guard.record import Guard, VerifierHeader
from oodrepro.guard.references import ByClass, References, references_needed, require_enough
from oodrepro.guard.verifier_file import read_guard, write_guard
from oodrepro.guard.verify import require_one_source_of_labels
from oodrepro.measure.examples import as_images
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_BY_CLASS: dict[bool, ByClass] = {True: "always", False: "never"}
# Of labelled images, to check the model's labels.
_SHOWN = 200


def _probably_right(seen: Observed, agreement: float) -> NDArray[np.bool_]:
    """Of predictions: those that the detector shares, and as many others as it misses itself."""
    doubted, right = np.flatnonzero(~seen.agrees), seen.agrees.copy()
    expected = right.sum() * (1 - agreement) / agreement if agreement else len(doubted)
    # The images are well mixed, so the first are a fair sample.
    right[doubted[: round(expected)]] = True
    return right


def _as_if_labelled(new: References, before: Calibration) -> References:
    """True labels score lower than a guard's own. Each rank is lowered as far as it was before."""

    def at_same_ranks(old: References, members: NDArray[np.bool_]) -> Scores:
        alike = np.isin(old.labels, new.labels[members])
        ranks = stats.rankdata(new.scores[members]) / (members.sum() + 1)
        return np.asarray(np.quantile(old.scores[alike | ~alike.any()], ranks, method="weibull"))

    if before.own is None:
        # An old file does not tell how far, so the lower of the two serves.
        given = at_same_ranks(before.given, new.labels >= 0)
        return replace(new, scores=np.minimum(new.scores, given))
    scores = new.scores.copy()
    for members in new.labels == np.unique(new.labels)[:, None]:
        scores[members] += at_same_ranks(before.given, members) - at_same_ranks(before.own, members)
    return replace(new, scores=scores)


def _require_other_images(collection: Collection, good: Good, made: VerifierHeader) -> None:
    """An old file knows only its training set as a whole."""
    if len(good.names) == made.data.count and good.images.fingerprint() == made.data.fingerprint:
        raise UserError(f"{collection.path} holds the guard's training images. Give others.")
    logger.warning("This guard is too old to notice its training images among these.")


class Recalibration(NamedTuple):
    calibration: Calibration
    seen: Observed
    images: Tensor
    # The model may turn out to number the classes otherwise.
    reading: ModelReading


def recalibrated(
    guard: Guard,
    collection: Collection,
    accept: float | None,
    per_class: bool | None = None,
    predictions: Location | None = None,
) -> Recalibration:
    before, made, classes = guard.calibration, guard.header, guard.classes
    accept = before.given.keep if accept is None else accept
    by_class = made.by_class or (
        "always" if before.given.by_class == "always" else "where possible"
    )
    by_class = by_class if per_class is None else _BY_CLASS[per_class]
    names = collection.names()
    require_enough(accept, len(names))
    labels = truth = class_indices_if_any(collection, names, classes)
    if truth is not None and predictions is not None:
        logger.info("The images' classes are known, so %s is not needed.", predictions)
    elif predictions is not None:
        labels = np.array(read_predictions(Path(predictions), names, classes, collection.root))
    collection.depth, classifier, reads = made.depth, guard.model, guard.reads_model
    good = distinct(
        collection,
        names,
        labels,
        guard.shape,
        training=guard.sketches,
        model_shape=guard.model_shape if classifier else None,
        shown=None if truth is None else _SHOWN,
    )
    collection.require_depth(made.depth)
    require_left(collection, good, references_needed(accept))

    if guard.sketches is None:
        _require_other_images(collection, good, made)

    pixels, is_tied, reading = as_images(good.images), bool(made.model_fingerprint), made.reading
    if good.images.labels is not None:
        targets = torch.from_numpy(good.images.labels)
    else:
        targets = own_labels(guard.detector, pixels, len(classes), reads_model=is_tied)
    if classifier and (truth is not None or not is_tied):
        # Without true labels, the guard's own show whether the model's are in order.
        sample = Examples(as_images(good.for_model), targets[: len(good.for_model)])
        classifier, probe = checked(classifier, classes, sample, may_reorder=not is_tied)
        reading = reading if is_tied else classifier.reading
        targets = probe.predict(sample.images) if truth is None else targets
    seen = Observed.of(
        [(guard.detector, Examples(pixels, targets))], len(classes), reads_model=reads
    )
    if truth is not None:
        after = Calibration.under_true_labels(seen, accept, by_class, reads_model=reads)
    else:
        logger.info(
            "The images lie in no class folders, so the rate for right labels is estimated."
        )
        after = Calibration.of(seen, _probably_right(seen, made.agreement), accept, by_class)
        if labels is None and not classifier:
            after = after._replace(given=_as_if_labelled(after.given, before))
    after.given.require_usable(classes.names)
    return Recalibration(after, seen, pixels, reading)


@isolated()
def calibrate(
    verifier: Location,
    images: Location,
    out: Location,
    *,
    accept: float | None = None,
    per_class: bool | None = None,
    keep_examples: bool = False,
    predictions: Location | None = None,
    model: ModelSource | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    detector: MethodSource | None = None,
    encoder: Location | None = None,
    device: str = "auto",
) -> None:
    """Write the guard to `out`, with p-values from `images`, which it was not fitted on.

    Their labels come from their classes, `predictions`, `model`, or else the guard itself.
    `accept` and `per_class` stay as they were unless given.
    """
    require_one_source_of_labels(predictions, model)
    require_writable_file(Path(out), VERIFIER, verifier)
    collection = Collection(images)
    guard = read_guard(
        verifier,
        model,
        size=size,
        class_map=class_map,
        detector=detector,
        encoder=encoder,
        device=device,
    )
    before, made = guard.calibration, guard.header
    after, seen, _, reading = recalibrated(guard, collection, accept, per_class, predictions)
    accept, by_class = after.given.keep, after.given.by_class
    spec = made.spec.model_copy(update={"settings": made.spec.settings | {"keep": accept}})
    changes = {"spec": spec, "depth": collection.depth, "by_class": by_class, "reading": reading}
    if not keep_examples:
        guard = replace(guard, thumbnails=None)
        changes["remembered"] = ()
    write_guard(
        Path(out), replace(guard, header=made.model_copy(update=changes), calibration=after)
    )
    after.tell(made.classes)
    then = before.own or before.given
    accepted = then.accepts(then.p_values(seen.own_scores, seen.own_labels))
    logger.info("Before, it accepted %.1f%% of these.", 100 * accepted.mean())
