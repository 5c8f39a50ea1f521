"""Give a saved guard new calibration images. What it has learned stays as it is."""

import logging
from dataclasses import replace
from pathlib import Path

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
from oodrepro.guard.calibration import Calibration, Fresh, Observed, own_labels, some_of
from oodrepro.guard.good_images import Good, class_indices_if_any, distinct, require_left
from oodrepro.guard.noise import checked_on_noise
from oodrepro.guard.outputs import VERIFIER, require_writable_file
from oodrepro.guard.own_detector import MethodSource
from oodrepro.guard.own_model import checked
from oodrepro.guard.predictions import read_predictions
from oodrepro.guard.record import Guard, VerifierHeader
from oodrepro.guard.references import ByClass, References, references_needed, require_enough
from oodrepro.guard.related import new_scenes
from oodrepro.guard.verifier_file import read_guard, write_guard
from oodrepro.guard.verify import require_one_source_of_labels
from oodrepro.measure.examples import as_images
from oodrepro.measurements import Labels, Scores
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_BY_CLASS: dict[bool, ByClass] = {True: "always", False: "never"}
# Of labelled images, to check the model's labels.
_SHOWN = 200
_SIGNIFICANCE = 0.001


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


def _lacking_classes(new: Labels, before: Calibration, classes: int, needed: int) -> Labels:
    """Those that the new images pass over, by more than chance would."""
    old = np.bincount(before.all_good().truth, minlength=classes)
    # A file that does not know its images' classes has none to keep.
    if (known := np.flatnonzero(old)).size < 2:
        return known[:0]
    counts = np.bincount(new, minlength=classes)[known]
    expected = counts.sum() * old[known] / old.sum()
    if not stats.chisquare(counts, expected).pvalue < _SIGNIFICANCE:
        return known[:0]
    return np.extract(counts < np.minimum(needed, expected / 2), known)


def _read(
    guard: Guard, collection: Collection, predictions: Location | None, accept: float
) -> tuple[Good, bool]:
    """The images, with any labels that come with them, and whether those are the true ones."""
    names, header = collection.names(), guard.header
    require_enough(accept, len(names))
    labels = truth = class_indices_if_any(collection, names, guard.classes)
    if truth is not None and predictions is not None:
        logger.info("The images' classes are known, so %s is not needed.", predictions)
    elif predictions is not None:
        labels = np.array(
            read_predictions(Path(predictions), names, guard.classes, collection.root)
        )
    collection.depth = header.depth
    good = distinct(
        collection,
        names,
        labels,
        guard.shape,
        training=guard.sketches,
        model_shape=guard.model_shape if guard.model else None,
        shown=None if truth is None else _SHOWN,
    )
    collection.require_depth(header.depth)
    require_left(collection, good, references_needed(accept))
    if guard.sketches is None:
        _require_other_images(collection, good, header)
    return good, truth is not None


def _labelled(guard: Guard, good: Good, *, is_true: bool) -> tuple[Tensor, ModelReading]:
    """A label for each image. The model may turn out to number the classes otherwise."""
    classes, is_tied, reading = guard.classes, guard.is_tied, guard.header.reading
    if good.images.labels is not None:
        labels = torch.from_numpy(good.labels)
    else:
        labels = own_labels(guard.detector, good.pixels, len(classes), reads_model=is_tied)
    if guard.model and (is_true or not is_tied):
        # Without true labels, the guard's own show whether the model's are in order.
        sample = Examples(as_images(good.for_model), labels[: len(good.for_model)])
        model, probe = checked(guard.model, classes, sample, may_reorder=not is_tied)
        reading = reading if is_tied else model.reading
        labels = labels if is_true else probe.predict(sample.images)
    return labels, reading


def _calibration(
    guard: Guard, seen: Observed, accept: float, by_class: ByClass, *, is_true: bool, is_own: bool
) -> Calibration:
    """The labels are the true ones, or the guard's own, or else a model's."""
    before, names = guard.calibration, guard.header.classes
    if is_true:
        after = Calibration.under_true_labels(seen, accept, by_class, reads_model=guard.reads_model)
    else:
        logger.info("The images have no class folders, so the acceptance rate is only estimated.")
        after = Calibration.of(
            seen, _probably_right(seen, guard.header.agreement), accept, by_class
        )
        after = after._replace(given=_as_if_labelled(after.given, before)) if is_own else after
    if len(lacking := _lacking_classes(seen.labels, before, len(names), references_needed(accept))):
        logger.warning(
            "These classes have few of the new images or none, and keep their earlier ones: %s.",
            some_of([names[label] for label in lacking]),
        )
        after = after.with_classes(before, lacking)
    after.given.require_usable(names)
    return after


@isolated()
def calibrate(
    verifier: Location,
    images: Location,
    out: Location,
    *,
    accept: float | None = None,
    per_class: bool | None = None,
    independent: bool = False,
    keep_examples: bool = False,
    predictions: Location | None = None,
    model: ModelSource | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    detector: MethodSource | None = None,
    encoder: Location | None = None,
    device: str = "auto",
) -> None:
    """Set a guard's thresholds from new images, without training it again.

    Args:
        verifier: The guard's file.
        images: In-distribution images that the guard was not fitted on. Their labels come from
            their class subfolders, `predictions`, `model`, or else the guard itself.
        out: The file to write the new guard to.
        per_class: True needs a threshold for each class, and False sets one for all classes.
            None keeps the guard's setting.
        accept, independent, keep_examples, predictions, model, size, class_map, detector, encoder,
            device: See `help(oodrepro)`.

    Example:
        >>> oodrepro.calibrate("guard", "test", "new_guard", accept=0.9)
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
    before, header = guard.calibration, guard.header
    accept = before.given.keep if accept is None else accept
    by_class = header.by_class or (
        "always" if before.given.by_class == "always" else "where possible"
    )
    by_class = by_class if per_class is None else _BY_CLASS[per_class]

    good, is_true = _read(guard, collection, predictions, accept)
    labels, reading = _labelled(guard, good, is_true=is_true)
    fresh = Fresh(guard.detector, Examples(good.pixels, labels), good.names)
    seen = Observed.of([fresh], len(guard.classes), reads_model=guard.reads_model)
    if not independent:
        seen = seen.take(new_scenes(guard.detector, good, seen.labels, references_needed(accept)))
    is_own = good.images.labels is None and not guard.model
    after = _calibration(guard, seen, accept, by_class, is_true=is_true, is_own=is_own)

    spec = header.spec.model_copy(update={"settings": header.spec.settings | {"keep": accept}})
    changes = {"spec": spec, "depth": collection.depth, "by_class": by_class, "reading": reading}
    if not keep_examples:
        guard, changes["remembered"] = replace(guard, thumbnails=None), ()
    guard = replace(guard, header=header.model_copy(update=changes), calibration=after)
    write_guard(Path(out), guard := checked_on_noise(guard, seen))
    guard.calibration.tell(header.classes, seen)
    then = before.own or before.given
    accepted = then.accepts(then.p_values(seen.own_scores, seen.own_labels))
    logger.info(
        "Before this calibration, the guard accepted %.1f%% of these images.", 100 * accepted.mean()
    )
