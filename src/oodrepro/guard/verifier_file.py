"""What a verifier's file says of itself, and how one is written from any fitted detector."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.compute.runtime import environment, has_native_bfloat16, kept_random_state, seed_on
from oodrepro.config.feature_verifier import VerifierScore
from oodrepro.config.specs import MethodSpec
from oodrepro.core.provenance import DataRecord, Environment
from oodrepro.data.depth import SIXTEEN_BITS, Depth
from oodrepro.data.pixels import Framed, Shape
from oodrepro.detectors.base import Detector
from oodrepro.detectors.calibration import Calibrated
from oodrepro.formats.detectors import DetectorHeader, save_detector
from oodrepro.guard.learning import require_learned
from oodrepro.measure.cells import Fitted
from oodrepro.measure.networks import test_cards
from oodrepro.measurements import Scores
from oodrepro.methods.records import METHODS
from oodrepro.training.objective import Examples

DEFAULT_ACCEPT = VerifierScore().keep


class VerifierHeader(DetectorHeader):
    # What the verifier reads, and what a model is given unless it is told otherwise.
    shape: Shape
    model_shape: Shape
    # The weights of the model whose insides or framing the verifier depends on, if it does.
    model_fingerprint: str | None
    # What it then gave `test_cards`. Other code around the same weights gives something else.
    test_card_scores: list[float] | None = None
    # The first release read every 16-bit file at that depth.
    depth: Depth = SIXTEEN_BITS
    data: DataRecord
    held_out: dict[str, float]
    environment: Environment
    # The names of the training images that a pretrained verifier can show.
    remembered: tuple[str, ...] = ()


def reads_model(method: str, spec: MethodSpec) -> bool:
    """Or else it needs only a label."""
    return not (spec.verifier or spec.encoder) or not METHODS[method].is_black_box


def score_test_cards(detector: Detector, shape: Shape, device: torch.device) -> Scores:
    with kept_random_state(device):
        # A user's detector may draw random numbers.
        seed_on(device, 0)
        return detector.score(test_cards(shape))


def scores_alike(now: Scores, then: Scores, reference: Scores) -> bool:
    """Another device may round a score, and may tip one card into another class."""
    scale = reference.std() + np.abs(np.nan_to_num(then) - np.median(reference))
    return int(np.sum(~np.isclose(now, then, 0, 0.1 * scale, equal_nan=True))) <= 1


def write_verifier(
    path: Path,
    method: str,
    fitted: Fitted,
    model: TappedModel | None,
    good: Examples,
    *,
    classes: Sequence[str],
    training_names: Sequence[str],
    data: DataRecord,
    depth: Depth,
    device: torch.device,
    weights: Mapping[str, Tensor] | None = None,
    accept: float = DEFAULT_ACCEPT,
    per_class: bool = False,
    figures: Mapping[str, float] | None = None,
    shape: Shape | None = None,
    model_shape: Shape | None = None,
) -> None:
    """Calibrate a fitted and tuned detector on good images that did neither, and save it.

    `data` describes its training images. `weights` are those of its own network, if it has one,
    from before that was frozen. `shape` is what the images were fitted to, if not the model's.
    `model_shape` serves where there is no model.
    """
    calibration, (spec, detector, _) = good.images, fitted
    calibrated = Calibrated.on(calibration, detector, accept)
    if per_class:
        labels = detector.predict(calibration)[-len(calibrated.reference) :]
        calibrated = replace(calibrated, labels=labels.numpy())
    calibrated.require_usable(classes)
    require_learned(method, calibrated, good, reads_model=reads_model(method, spec))
    shape = shape or (model.shape if model else Shape(*calibration.shape[2:]))
    # Only the model can frame new images as it framed these.
    read = model if reads_model(method, spec) or isinstance(shape, Framed) else None
    rows = kept.rows.tolist() if (kept := detector.exemplars()) else []
    header = VerifierHeader(
        method=method,
        spec=spec,
        classes=list(classes),
        shape=shape,
        model_shape=model.shape if model else model_shape or shape,
        model_fingerprint=read.fingerprint() if read else None,
        test_card_scores=score_test_cards(detector, shape, device).tolist() if read else None,
        reading=model.reading if model else ModelReading(),
        depth=depth,
        # A file name need not be valid text.
        remembered=tuple(
            training_names[r].encode(errors="backslashreplace").decode() for r in rows
        ),
        data=data,
        held_out=dict(figures or {}),
        environment=environment(device, bfloat16=bool(weights) and has_native_bfloat16(device)),
    )
    save_detector(path, header, weights or {}, calibrated)
