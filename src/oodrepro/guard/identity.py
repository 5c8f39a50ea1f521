"""Whether a model and a detector still compute what they did when their guard was fitted."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from oodrepro.adapters.tapped import TappedModel
from oodrepro.compute.runtime import kept_random_state, map_batches, seed_on
from oodrepro.data.pixels import Shape
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.probe import Probe
from oodrepro.formats import v1
from oodrepro.guard.record import VerifierHeader
from oodrepro.measurements import Scores
from oodrepro.networks.model import Model, test_cards

_ROUNDING = 1e-4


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


def model_answers(model: Model, shape: Shape, probe: Probe | None = None) -> Scores:
    """Its first logits on the test cards, from the `probe` if that has them."""
    cards = _cards(*shape)
    known = probe.shared(cards, "logits") if probe else {}
    logits = known["logits"] if known else map_batches(model, model.device, cards)
    return as_scores(logits[:, :10].flatten())


def is_its_model(header: VerifierHeader, model: TappedModel) -> bool:
    if model.fingerprint() == (saved := str(header.model_fingerprint)):
        return True
    if header.model_answers is None:
        return saved in v1.other_fingerprints(model.function.state(), widened=True)
    now, then = model_answers(model, header.shape), np.array(header.model_answers)
    return bool(np.abs(now - then).max() < _ROUNDING * then.std())
