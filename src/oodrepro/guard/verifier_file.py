"""What a guard's file says of itself, and how one is written from any fitted detector."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.compute.runtime import (
    environment,
    has_native_bfloat16,
    kept_random_state,
    map_batches,
    round_to_8_bits,
    seed_on,
)
from oodrepro.config.feature_verifier import VerifierScore
from oodrepro.config.specs import MethodSpec
from oodrepro.core.provenance import DataRecord, Environment
from oodrepro.data.copies import Sketches
from oodrepro.data.depth import SIXTEEN_BITS, Depth
from oodrepro.data.pixels import Framed, Shape
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.probe import Predictor
from oodrepro.formats import v1
from oodrepro.formats.detectors import DetectorHeader, Saved, save_detector
from oodrepro.guard.calibration import Calibration, Fresh, Observed
from oodrepro.guard.learning import require_fit_to_guard
from oodrepro.guard.references import ByClass
from oodrepro.measure.cells import Fitted
from oodrepro.measure.networks import Trained
from oodrepro.measurements import Scores
from oodrepro.methods.records import METHODS
from oodrepro.networks.model import Model, test_cards
from oodrepro.training.objective import Examples

DEFAULT_ACCEPT = VerifierScore().keep

_HOST = torch.device("cpu")
_THUMBNAIL_SIDE = 48
_ROUNDING = 1e-4


class VerifierHeader(DetectorHeader):
    # What the guard reads, and what a model is given unless it is told otherwise.
    shape: Shape
    model_shape: Shape
    # The weights of the model whose insides or framing the guard depends on, if it does.
    model_fingerprint: str | None
    # They tell that model too, if a new version of its library holds the weights otherwise.
    model_answers: list[float] | None = None
    # What it then gave `test_cards`. Other code around the same weights gives something else.
    test_card_scores: list[float] | None = None
    # The first release read every 16-bit file at that depth.
    depth: Depth = SIXTEEN_BITS
    by_class: ByClass | None = None
    # The share of good images whose true label the detector finds the likeliest.
    agreement: float = 0
    data: DataRecord
    held_out: dict[str, float]
    environment: Environment
    # The names of the training images that a pretrained verifier can show, if they were kept.
    remembered: tuple[str, ...] = ()


def reads_model(method: str, spec: MethodSpec) -> bool:
    """Or else it needs only a label."""
    return not (spec.verifier or spec.encoder) or not METHODS[method].is_black_box


@lru_cache(maxsize=1)
def _cards(height: int, width: int) -> Tensor:
    """One tensor for all detectors, so that a probe passes it through its model once."""
    return test_cards(Shape(height, width))


def score_test_cards(detector: Detector, shape: Shape, device: torch.device) -> Scores:
    with kept_random_state(device):
        # In a file of format 2, a user's detector may draw random numbers.
        seed_on(device, 0)
        return detector.score(_cards(*shape))


def scores_alike(now: Scores, then: Scores, reference: Scores) -> bool:
    """Another device may round a score, and may tip one card into another class."""
    scale = reference.std() + np.abs(np.nan_to_num(then) - np.median(reference))
    return int(np.sum(~np.isclose(now, then, 0, 0.1 * scale, equal_nan=True))) <= 1


def model_answers(model: Model, shape: Shape, probe: Predictor | None = None) -> Scores:
    """Its first logits on the test cards, from the `probe` if that has them."""
    known = probe.shared(_cards(*shape), "logits") if probe else None
    logits = map_batches(model, model.device, _cards(*shape)) if known is None else known
    return as_scores(logits[:, :10].flatten())


def is_its_model(header: VerifierHeader, model: TappedModel) -> bool:
    if model.fingerprint() == (saved := str(header.model_fingerprint)):
        return True
    if header.model_answers is None:
        return saved in v1.other_fingerprints(model.function.state(), widened=True)
    now, then = model_answers(model, header.shape), np.array(header.model_answers)
    return bool(np.abs(now - then).max() < _ROUNDING * then.std())


def _thumbnails(images: Tensor) -> Tensor:
    small = adaptive_avg_pool2d(images, Shape(*images.shape[2:]).within(_THUMBNAIL_SIDE))
    return (255 * round_to_8_bits(small)).round().byte().permute(0, 2, 3, 1)


class Lineage(NamedTuple):
    """What a guard was made from."""

    classes: Sequence[str]
    data: DataRecord
    depth: Depth
    # Of all the training images.
    sketches: Sketches
    # Those that the detector was fitted on, and their names if the user wants them kept.
    fitted_on: Examples
    names: Sequence[str] | None


def write_verifier(
    path: Path,
    method: str,
    fitted: Fitted,
    model: TappedModel | None,
    fresh: Iterable[Fresh],
    lineage: Lineage,
    *,
    device: torch.device,
    trained: Trained | None = None,
    accept: float = DEFAULT_ACCEPT,
    per_class: bool = False,
    figures: Mapping[str, float] | None = None,
    shape: Shape | None = None,
    model_shape: Shape | None = None,
) -> tuple[Calibration, dict[str, float]]:
    """Calibrate a fitted and tuned detector, and save it. Returns its figures too.

    `shape` is what the images were fitted to, if not the model's. `model_shape` serves where there
    is no model.
    """
    (spec, detector, _), classes = fitted, lineage.classes
    reads = reads_model(method, spec)
    seen = Observed.of(fresh, len(classes), reads_model=reads)
    by_class: ByClass = "always" if per_class else "where possible"
    calibration = Calibration.under_true_labels(seen, accept, by_class, reads_model=reads)
    calibration.given.require_usable(classes)
    references, examples = calibration.given.scores, lineage.fitted_on
    require_fit_to_guard(
        method, detector, references, seen.label_leads, examples, reads_model=reads
    )
    shape = shape or (model.shape if model else Shape(*examples.images.shape[2:]))
    # Only the model can frame new images as it framed these.
    read = model if reads or isinstance(shape, Framed) else None
    beside = calibration.tensors() | {"sketches": torch.from_numpy(lineage.sketches)}
    names: list[str] = []
    if lineage.names and (kept := detector.exemplars()):
        # A file name need not be valid text.
        names = [lineage.names[r].encode(errors="backslashreplace").decode() for r in kept.rows]
        beside["thumbnails"] = map_batches(_thumbnails, _HOST, examples.images[kept.rows])
    accuracy = 100 * float(seen.agrees.mean())
    found = dict(trained.record.held_out if trained else {}) | dict(figures or {})
    found |= {"accuracy": accuracy} if spec.encoder else {}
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
        depth=lineage.depth,
        by_class=by_class,
        agreement=accuracy / 100,
        remembered=tuple(names),
        data=lineage.data,
        held_out=found,
        environment=environment(device, bfloat16=bool(trained) and has_native_bfloat16(device)),
    )
    save_detector(path, header, Saved(detector, trained.weights if trained else {}, beside))
    return calibration, found
