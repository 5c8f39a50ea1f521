"""Whether a fitted detector is fit to guard, found out before it is saved."""

import logging

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import stats

from oodrepro.compute.runtime import as_input
from oodrepro.core.errors import UserError
from oodrepro.detectors.base import Detector
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_MOST_CHECKED, _SHUFFLES = 200, 3
_SIGNIFICANCE = 0.05
_NOISE_IMAGES = 10
# In deviations of the good images' scores.
_ROUNDING = 0.02


def label_leads(detector: Detector, good: Examples) -> NDArray[np.float64]:
    """Each image's lead under its own label than under others', and the variance."""
    images, own = good if len(good.images) <= _MOST_CHECKED else (t[-_MOST_CHECKED:] for t in good)
    generator = np.random.default_rng(0)
    shuffled = (own[generator.permutation(len(own))] for _ in range(_SHUFFLES))
    ranks = stats.rankdata(
        [detector.fit_of_labels(Examples(images, each)) for each in (own, *shuffled)], axis=0
    )
    # By chance, an image's own label is as likely to take any of these ranks.
    return np.column_stack([ranks[0] - ranks.mean(0), ranks.var(0)])


def knows_labels(leads: NDArray[np.float64]) -> bool:
    lead, variance = leads.sum(0)
    return bool(variance and stats.norm.sf(lead / np.sqrt(variance)) < _SIGNIFICANCE)


def _noise(good: Examples) -> tuple[Examples, Examples]:
    """Uniform between the darkest and the brightest of these images' values, and two copies."""
    sample = as_input(good.images[-_NOISE_IMAGES:])
    draws = torch.rand(sample.shape, generator=torch.Generator().manual_seed(0))
    low, high = sample.min(), sample.max()
    noise, labels = low + (high - low) * draws, good.targets[-_NOISE_IMAGES:]
    return Examples(noise, labels), Examples(noise[:2].clone(), labels[:2])


def require_fit_to_guard(
    method: str,
    detector: Detector,
    references: Scores,
    leads: NDArray[np.float64],
    good: Examples,
    *,
    reads_model: bool,
) -> None:
    # The same tensors for every detector on this probe, which then pass through the model once.
    noise, faults = detector.probe.memory.get(good.images, "noise", lambda: _noise(good)), []
    scores, again = (detector.explain(each).scores for each in noise)
    slack = _ROUNDING * (references.std() + np.abs(again - np.median(references)))
    if (np.abs(again - scores[:2]) > slack).any():
        raise UserError(
            f"{method} scores the same image differently each time, and is not saved. "
            "Let it draw no random numbers, and take no statistics of its batch."
        )
    if is_at_chance := not knows_labels(leads):
        faults.append("tells the classes apart no better than chance")
    # At the usual rate and over all classes, so that the answer is about the detector alone.
    accepted = int(np.sum(scores >= np.quantile(references, 0.05)))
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
