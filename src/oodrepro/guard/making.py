"""The steps from images to a guard that `fit` and `evaluate` share.

read        good_images.training_images, own_model.open_model and own_model.checked
fit         own_network, and measure.cells.fit_detector
calibrate   calibration.Observed.of, and guard_of
write       verifier_file.write_guard
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.compute.runtime import (
    HOST,
    environment,
    has_native_bfloat16,
    map_batches,
    round_to_8_bits,
)
from oodrepro.config.feature_verifier import VerifierScore
from oodrepro.config.specs import TrainingSpec
from oodrepro.core.provenance import DataRecord
from oodrepro.data.copies import Sketches
from oodrepro.data.depth import Depth
from oodrepro.data.pixels import Framed, Shape
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.guard.calibration import Calibration, Observed
from oodrepro.guard.identity import model_answers, score_test_cards
from oodrepro.guard.learning import require_fit_to_guard
from oodrepro.guard.noise import checked_on_noise
from oodrepro.guard.record import Guard, VerifierHeader, reads_model
from oodrepro.guard.references import ByClass
from oodrepro.measure.cells import Fitted
from oodrepro.measure.networks import Trained, train_network
from oodrepro.training.networks import frozen
from oodrepro.training.objective import Examples, Objective

DEFAULT_ACCEPT = VerifierScore().keep

_THUMBNAIL_SIDE = 48


def _thumbnails(images: Tensor) -> Tensor:
    small = adaptive_avg_pool2d(images, Shape(*images.shape[2:]).within(_THUMBNAIL_SIDE))
    return (255 * round_to_8_bits(small)).round().byte().permute(0, 2, 3, 1)


class TrainingSet(NamedTuple):
    """What a guard was made from."""

    classes: Sequence[str]
    data: DataRecord
    depth: Depth
    # Of all the training images.
    sketches: Sketches
    # Those that the detector was fitted on, and their names if the user wants them kept.
    fitted_on: Examples
    names: Sequence[str] | None


def own_network(
    spec: TrainingSpec, training_set: TrainingSet, held_out: Examples, device: torch.device
) -> tuple[Trained, Objective]:
    """Train a verifier's network, and freeze it for use."""
    classes, data = len(training_set.classes), training_set.data
    trained = train_network(spec, classes, data, training_set.fitted_on, held_out, device)
    return trained, frozen(spec, classes, trained.weights, device)


def guard_of(
    method: str,
    fitted: Fitted,
    model: TappedModel | None,
    seen: Observed,
    training_set: TrainingSet,
    *,
    device: torch.device,
    trained: Trained | None = None,
    accept: float = DEFAULT_ACCEPT,
    per_class: bool = False,
    figures: Mapping[str, float] | None = None,
    shape: Shape | None = None,
    model_shape: Shape | None = None,
) -> Guard:
    """Calibrate a fitted and tuned detector by what it made of new images.

    `shape` is what the images were fitted to, if not the model's. `model_shape` serves where there
    is no model.
    """
    (spec, detector, _), classes = fitted, training_set.classes
    reads = reads_model(method, spec)
    by_class: ByClass = "always" if per_class else "where possible"
    calibration = Calibration.under_true_labels(seen, accept, by_class, reads_model=reads)
    calibration.given.require_usable(classes)
    references, examples = calibration.given.scores, training_set.fitted_on
    require_fit_to_guard(
        method, fitted, references, seen.label_leads, examples, len(classes), reads_model=reads
    )
    shape = shape or (model.shape if model else Shape(*examples.images.shape[2:]))
    # Only the model can frame new images as it framed these.
    read = model if reads or isinstance(shape, Framed) else None
    thumbnails = None
    names: list[str] = []
    if training_set.names and isinstance(detector, PretrainedVerifier):
        # A file name need not be valid text.
        names = [
            training_set.names[r].encode(errors="backslashreplace").decode() for r in detector.rows
        ]
        thumbnails = map_batches(_thumbnails, HOST, examples.images[detector.rows])
    accuracy = 100 * float(seen.agrees.mean())
    found = dict(trained.record.held_out if trained else {}) | dict(figures or {})
    found |= {"accuracy": accuracy} if spec.encoder and len(classes) > 1 else {}
    header = VerifierHeader(
        method=method,
        spec=spec.model_copy(update={"settings": spec.settings | {"keep": accept}}),
        classes=list(classes),
        shape=shape,
        model_shape=model.shape if model else model_shape or shape,
        model_fingerprint=read.fingerprint() if read else None,
        model_answers=model_answers(read, shape, detector.probe).tolist() if read else None,
        test_card_scores=score_test_cards(detector, shape, device).tolist() if read else None,
        reading=model.reading if model else ModelReading(),
        depth=training_set.depth,
        by_class=by_class,
        agreement=accuracy / 100,
        remembered=tuple(names),
        data=training_set.data,
        held_out=found,
        environment=environment(device, bfloat16=bool(trained) and has_native_bfloat16(device)),
    )
    weights = trained.weights if trained else {}
    guard = Guard(
        header,
        detector,
        calibration,
        weights,
        training_set.sketches,
        thumbnails,
        model,
        header.depth,
    )
    return checked_on_noise(guard, seen)
