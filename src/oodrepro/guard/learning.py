"""Whether a fitted detector is fit to guard, found out before it is saved."""

import logging
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import stats
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.detectors.base import Detector
from oodrepro.detectors.verification import explain, fit_of_labels
from oodrepro.measure.cells import Fitted
from oodrepro.measurements import Scores
from oodrepro.methods.records import METHODS
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

MOST_CHECKED, _SHUFFLES = 200, 3
_SIGNIFICANCE = 0.05
# In deviations of the good images' scores.
_ROUNDING = 0.02
NOISE_IMAGES = 10


@lru_cache(maxsize=1)
def noise_images(height: int, width: int) -> Tensor:
    """One tensor for all detectors, so that a probe passes it through its model once."""
    shape, generator = (NOISE_IMAGES, 3, height, width), torch.Generator().manual_seed(0)
    return torch.randint(256, shape, generator=generator, dtype=torch.uint8)


def blank_images(height: int, width: int) -> Tensor:
    return (
        torch.tensor([0, 128, 255], dtype=torch.uint8).view(-1, 1, 1, 1).repeat(1, 3, height, width)
    )


def label_leads(detector: Detector, good: Examples) -> NDArray[np.float64]:
    """Each image's lead under its own label than under others', and the variance."""
    images, own = good if len(good.images) <= MOST_CHECKED else (t[-MOST_CHECKED:] for t in good)
    generator = np.random.default_rng(0)
    shuffled = (own[generator.permutation(len(own))] for _ in range(_SHUFFLES))
    ranks = stats.rankdata(
        [fit_of_labels(detector, Examples(images, each)) for each in (own, *shuffled)], axis=0
    )
    # By chance, an image's own label is as likely to take any of these ranks.
    return np.column_stack([ranks[0] - ranks.mean(0), ranks.var(0)])


def knows_labels(leads: NDArray[np.float64]) -> bool:
    lead, variance = leads.sum(0)
    return bool(variance and stats.norm.sf(lead / np.sqrt(variance)) < _SIGNIFICANCE)


def require_fit_to_guard(
    method: str,
    fitted: Fitted,
    references: Scores,
    leads: NDArray[np.float64],
    good: Examples,
    classes: int,
    *,
    reads_model: bool,
) -> None:
    spec, detector, _ = fitted
    images = noise_images(*good.images.shape[2:])
    noise = Examples(images, good.targets[-len(images) :])
    copies = detector.probe.store.get(noise.images, "copies", lambda: noise.images[:2].clone())
    scores = explain(detector, noise).scores
    again = explain(detector, Examples(copies, noise.targets[:2])).scores
    slack = _ROUNDING * (references.std() + np.abs(again - np.median(references)))
    if (np.abs(again - scores[:2]) > slack).any():
        raise UserError(
            f"{method} scores the same image differently each time, and is not saved. "
            "Let it draw no random numbers, and take no statistics of its batch."
        )
    if classes == 1 or knows_labels(leads):
        return
    fault = "tells the classes apart no better than chance"
    # At the usual rate and over all classes, so that the answer is about the detector alone.
    accepted = int(np.sum(scores >= np.quantile(references, 0.05)))
    if takes_noise := 2 * accepted >= NOISE_IMAGES:
        fault += f", and accepts {accepted} of {NOISE_IMAGES} images of noise"
    # A density or a distance can do without the classes, and a confidence often takes noise.
    if takes_noise or (not reads_model and METHODS[method].lives_on_classes):
        mend = "give more images or epochs" if spec.verifier else "the model"
        mend = "choose another encoder" if spec.encoder else mend
        raise UserError(
            f"{method} has learned nothing, and is not saved: it {fault}. "
            f"Check the images' classes and brightness, or {mend}."
        )
    logger.warning("As a guard, %s is weak: it %s.", method, fault)
