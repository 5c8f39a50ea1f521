"""The check on noise, which follows every change of a guard's threshold."""

import logging
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.detectors.verification import explain
from oodrepro.guard.calibration import Observed, own_labels
from oodrepro.guard.learning import NOISE_IMAGES, blank_images, noise_images
from oodrepro.guard.record import Guard
from oodrepro.measurements import Labels, Scores
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)


def _scored(guard: Guard, images: Tensor) -> tuple[Scores, Labels]:
    labels = own_labels(guard.detector, images, len(guard.classes), reads_model=guard.reads_model)
    return explain(guard.detector, Examples(images, labels)).scores, labels.numpy()


def _accepted_noise(guard: Guard, scores: Scores, labels: Labels) -> tuple[str, bool] | None:
    """The finding, and whether odd images are the cause, and not a class that is like noise."""
    references = guard.calibration.own or guard.calibration.given
    if not (accepted := references.accepts(references.p_values(scores, labels))).any():
        return None
    are_unusual = references.are_unusual(torch.tensor(scores), torch.tensor(labels)).numpy()
    finding = (
        f"To accept {100 * references.keep:g}% of good images, {guard.header.method} also "
        f"accepts {accepted.sum()} of {NOISE_IMAGES} images of noise."
    )
    return finding, bool(are_unusual[accepted].all())


def warn_of_noise(guard: Guard) -> None:
    """For a stored guard at another rate. Its file does not name its calibration images."""
    if found := _accepted_noise(guard, *_scored(guard, noise_images(*guard.shape))):
        logger.warning(
            "%s Lower --accept, or run `calibrate` to see which images cause this.", found[0]
        )


def checked_on_noise(guard: Guard, seen: Observed) -> Guard:
    """`seen` has just calibrated it.

    An encoder puts noise far from nearly all good images, so its guard gets a floor there, which a
    few odd images cannot lower. A classifier is often sure of noise, and gets only a warning.
    """
    scores, labels = _scored(guard, noise_images(*guard.shape))
    if has_encoder := bool(guard.header.spec.encoder):
        foreign = scores
        # Some models cannot take a blank frame.
        if not guard.reads_model:
            foreign = np.append(scores, _scored(guard, blank_images(*guard.shape))[0])
        guard = replace(guard, calibration=guard.calibration.above(foreign))
    if found := _accepted_noise(guard, scores, labels):
        finding, is_mendable = found
        setters = f"These calibration images set its threshold: {seen.lowest()}."
        if has_encoder and is_mendable:
            raise UserError(
                f"{finding} It is not saved. Take out odd images, accept less, or choose another "
                f"encoder.\n{setters}"
            )
        logger.warning("%s %s", finding, setters)
    elif odd := int(guard.calibration.given.below_floor().sum()):
        logger.warning(
            "Calibration images that score about as low as noise: %d, such as %s. Images like them "
            "are always rejected. Take them out if they are not good.",
            *(odd, seen.lowest(odd)),
        )
    return guard
