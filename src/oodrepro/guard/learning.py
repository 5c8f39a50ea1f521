"""Whether a fitted detector has learned anything, found out before it is saved as a guard."""

import logging

import numpy as np
import torch
from scipy import stats

from oodrepro.compute.runtime import as_input
from oodrepro.core.errors import UserError
from oodrepro.detectors.calibration import Calibrated
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_SHUFFLES = 3
_SIGNIFICANCE = 0.05
_NOISE_IMAGES = 10


def _knows_labels(calibrated: Calibrated, good: Examples) -> bool:
    """Whether images fare better under their own labels than under each other's."""
    detector, generator = calibrated.detector, np.random.default_rng(0)
    most = detector.most_checked or len(good.images)
    images, own = good if most >= len(good.images) else (tensor[-most:] for tensor in good)
    shuffled = (own[generator.permutation(len(own))] for _ in range(_SHUFFLES))
    ranks = stats.rankdata(
        [detector.fit_of_labels(Examples(images, each)) for each in (own, *shuffled)], axis=0
    )
    lead = ranks[0] - ranks.mean(0)
    # By chance, an image's own label is as likely to take any of these ranks.
    spread = np.sqrt(ranks.var(0).sum())
    return bool(spread and stats.norm.sf(lead.sum() / spread) < _SIGNIFICANCE)


def _noise_accepted(calibrated: Calibrated, good: Examples) -> int:
    """Of uniform noise between the darkest and the brightest of these images' values."""
    sample, detector = as_input(good.images[-_NOISE_IMAGES:]), calibrated.detector
    draws = torch.rand(sample.shape, generator=torch.Generator().manual_seed(0))
    noise = sample.min() + (sample.max() - sample.min()) * draws
    scores = detector.explain(Examples(noise, good.targets[-_NOISE_IMAGES:])).scores
    # At the usual rate and over all classes, so that the answer is about the detector alone.
    return int(np.sum(scores >= np.quantile(calibrated.reference, 0.05)))


def require_learned(
    method: str, calibrated: Calibrated, good: Examples, *, reads_model: bool
) -> None:
    """`good` are images that it did not train on, with their true labels."""
    detector, faults = calibrated.detector, []
    if is_at_chance := not _knows_labels(calibrated, good):
        faults.append("tells the classes apart no better than chance")
    accepted = _noise_accepted(calibrated, good)
    if takes_noise := 2 * accepted >= _NOISE_IMAGES:
        faults.append(f"accepts {accepted} of {_NOISE_IMAGES} images of noise")
    # A density or a distance can do without the classes, and a confidence often takes noise.
    if is_at_chance and (takes_noise or (detector.lives_on_classes and not reads_model)):
        raise UserError(
            f"{method} has learned nothing, and is not saved: it {', and '.join(faults)}. "
            f"Check the images' classes and brightness, or {detector.mend}."
        )
    if faults:
        logger.warning("As a guard, %s is weak: it %s.", method, faults[0])
