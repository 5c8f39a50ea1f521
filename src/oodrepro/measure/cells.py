"""The one way to fit a detector, and the one way to measure it."""

import logging
import math
import time
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from torch import Tensor, nn

from oodrepro.attacks.adaptive import restarted_pgd
from oodrepro.compute.runtime import environment, map_batches
from oodrepro.config.pretrained_verifier import RestartedPgd
from oodrepro.config.specs import MethodSpec
from oodrepro.core.cells import (
    ADAPTIVE,
    BUDGETS,
    MISMATCHED_CAPTIONS,
    MISTAKES,
    Cell,
    attack_of,
    cap_of,
    is_adaptive,
    is_image_set,
)
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import AttackRecord, NetworkRecord, Provenance
from oodrepro.detectors.base import BatchDependent, Detector, TensorDetector, build_detector
from oodrepro.detectors.dvn_readings import NormalisedNegatives
from oodrepro.detectors.lee import LeeLid
from oodrepro.detectors.odin import SteppedSoftmax
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.tuning import Tunable
from oodrepro.detectors.verification import fit_of_labels
from oodrepro.measure.bench import Bench, TriplePositives
from oodrepro.measure.decisions import Calibrated
from oodrepro.measure.examples import as_examples
from oodrepro.measurements import Description, Detection, Measurement, Scores
from oodrepro.methods.specs import revisions_of
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

# A transformer's gradient takes about 100 MB an image.
_ATTACKED_AT_ONCE = 10


@runtime_checkable
class Detailed(Protocol):
    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        """What to record beside the scores of these images, as JSON values."""


class Fitted(NamedTuple):
    spec: MethodSpec
    detector: Detector
    # Of its own network, if that was trained here.
    verifier: NetworkRecord | None


def fit_detector(
    spec: MethodSpec,
    probe: Probe,
    train: Examples,
    held_out: Examples,
    network: nn.Module | None = None,
    record: NetworkRecord | None = None,
) -> Fitted:
    """`network` is its own: a frozen verifier with its `record`, or an encoder."""
    return Fitted(spec, build_detector(spec, probe, network).fit(train, held_out), record)


def _accuracy(bench: Bench, detector: Detector) -> dict[str, float]:
    """On the whole test set: nothing is tuned on these predictions."""
    images, labels = as_examples(bench.test_set(bench.in_dist)[0])
    predict = detector.predict if isinstance(detector, SteppedSoftmax) else bench.probe.predict
    accuracy = 100 * (predict(images) == labels).double().mean().item()
    return {"test_accuracy": accuracy, "test_error": 100 - accuracy}


def score_with_gradient(detector: Detector, images: Tensor, labels: Tensor) -> Tensor:
    """Of one batch on the device, for an attack to follow."""
    if not isinstance(detector, TensorDetector):
        raise UserError(
            f"{type(detector).__name__} gives an adaptive attack no gradient to follow."
        )
    return detector.formula(Tensors(detector.probe, images).under(labels.cpu())).to(images.device)


def _attack_adaptively(
    bench: Bench, calibrated: Calibrated, name: str, options: Mapping[str, Any]
) -> tuple[Tensor, dict[str, Any]]:
    """The successes among correctly classified test images, and their share.

    Where only their number counts, an image rests once it scores as the median good one does.
    """
    settings = RestartedPgd(restarts=options.get("restarts", 0), steps=options["steps"])
    budget = BUDGETS.get(name) or options["budget"]
    probe, detector = bench.probe, calibrated.detector
    chosen = probe.is_correct(bench.test).nonzero()[: options["images"], 0]
    images, labels = (tensor[chosen] for tensor in bench.test)
    enough, size = np.median(calibrated.reference), _ATTACKED_AT_ONCE
    goals = calibrated.threshold, enough if name in BUDGETS else math.inf
    score = partial(score_with_gradient, detector)
    attack = partial(restarted_pgd, settings, budget, probe.model, score, *goals)
    attempts = map_batches(attack, bench.device, images, labels, size=size * (name in BUDGETS))
    successes = attempts[probe.predict(attempts) != labels]
    let_in = calibrated.accepts(detector.score(successes)).sum() if len(successes) else 0
    return successes, {
        "attacked": len(images),
        "attack_success": 100 * len(successes) / len(images),
        "fooled_and_accepted": 100 * int(let_in) / len(images),
    }


def _triple_scores(detector: Detector, triples: TriplePositives, clean: Scores) -> Scores:
    is_apart = isinstance(detector, BatchDependent)
    own = detector.score(triples.clean) if is_apart else clean[triples.rows.numpy()]
    return np.concatenate([own, detector.score(triples.noisy)])


def _detection(
    bench: Bench, fitted: Fitted, cell: Cell, adaptive: Mapping[str, Any]
) -> tuple[Detection, dict[str, Any]]:
    detector, settings, images = fitted.detector, fitted.spec.settings, bench.test.images
    if isinstance(detector, LeeLid):
        detector.originals_of = bench.originals_of
    if (name := cell.tuned_on()) and isinstance(detector, Tunable):
        tuning = bench.tuning_set(name) if cell.tuning_set() else bench.negatives(name)
        detector.tune(tuning.validation_positives, tuning.validation)
    clean, correct = detector.score(images), bench.probe.is_correct(bench.test).numpy()
    if cell.negative == MISMATCHED_CAPTIONS:
        # Each image under the caption written for the one before it. Test images are shuffled.
        swapped = Examples(images, bench.probe.predict(images).roll(1, dims=0))
        return Detection(clean, correct, fit_of_labels(detector, swapped)), {}
    if cell.negative == MISTAKES:
        return Detection(clean, correct, clean[~correct]), {}
    # A method that says what share of images to keep decides, as well as scores.
    keep = settings.get("keep")
    calibrated = Calibrated.on(bench.training[1].images, detector, keep) if keep else None
    twins = triples = None
    if is_adaptive(cell.negative):
        assert calibrated
        negatives, details = _attack_adaptively(bench, calibrated, cell.negative, adaptive)
    else:
        most = settings.get(cap_of(cell.negative))
        _, _, negatives, twin_images, triples = bench.negatives(cell.negative, most)
        details, twins = {}, None if twin_images is None else detector.score(twin_images)
    if not len(negatives):
        logger.warning("No image of %s fools the classifier, so it has no metrics.", cell.negative)
        return Detection(clean, correct, clean[:0]), details
    if isinstance(detector, Detailed):
        details |= detector.details(images, negatives)
    if calibrated:
        details |= calibrated.details(images, negatives)
    positives = _triple_scores(detector, triples, clean) if triples else None
    score = (
        detector.score_negatives if isinstance(detector, NormalisedNegatives) else detector.score
    )
    return Detection(clean, correct, score(negatives), twins, positives), details


def _refuse_nan(detection: Detection, cell: Cell) -> None:
    parts = (detection.clean, detection.negative, detection.twins, detection.positives)
    if any(np.isnan(part).any() for part in parts if part is not None):
        raise UserError(
            f"{cell.method} gave NaN scores against {cell.negative}. Check the training log of "
            "its network, and lower the learning rate if its loss was unstable."
        )


def _provenance(
    bench: Bench, fitted: Fitted, cell: Cell, adaptive: Mapping[str, Any]
) -> Provenance:
    def attack(negative: str | None) -> AttackRecord | None:
        return bench.attacks(name).record if (name := attack_of(negative)) else None

    return Provenance(
        settings=fitted.spec.settings | ({ADAPTIVE: adaptive} if adaptive else {}),
        splits=bench.splits.model_dump(),
        classifier=bench.classifier,
        verifier=fitted.verifier,
        data=[bench.test_set(n)[1] for n in (cell.in_dist, cell.negative) if is_image_set(n)],
        attack=attack(cell.negative),
        tuning_attack=attack(cell.tuned_on()),
        tuning_data=bench.test_set(name)[1] if (name := cell.tuning_set()) else None,
        revisions=revisions_of(cell, fitted.spec, is_trained=bool(bench.classifier.recipe)),
    )


def measure_cell(
    bench: Bench,
    fitted: Fitted,
    cell: Cell,
    since: float,
    adaptive: Mapping[str, Any] | None = None,
) -> Measurement:
    """Its time counts from `since`, so that a method's first cell pays for the fitting."""
    detection, details = None, dict[str, Any]()
    if cell.negative:
        detection, details = _detection(bench, fitted, cell, adaptive or {})
        _refuse_nan(detection, cell)
    provenance = _provenance(bench, fitted, cell, adaptive or {})
    description = Description(
        cell=cell,
        seed=bench.seed,
        key=provenance.key,
        provenance=provenance,
        environment=environment(bench.device),
        values={} if cell.negative else _accuracy(bench, fitted.detector),
        details=details,
        seconds=round(time.perf_counter() - since, 2),
    )
    logger.info("measured %s (%.0f s)", " ".join(filter(None, cell)), description.seconds)
    return Measurement(description, detection)
