"""A captioner as DVN sees it, and the control that swaps its captions."""

import numpy as np
import torch
from torch import Tensor

from oodrepro.detectors.base import Detector
from oodrepro.detectors.probe import PerImages
from oodrepro.detectors.verification import Verification
from oodrepro.measurements import Scores
from oodrepro.models.characters import encode_captions
from oodrepro.training.captioner import Captioner
from oodrepro.training.objective import Examples


class CaptionProbe:
    def __init__(self, captioner: Captioner) -> None:
        self.captioner = captioner
        self.memory = PerImages()

    def predict(self, images: Tensor) -> Tensor:
        """Images x one caption x characters."""
        return encode_captions(np.array(self.captioner.caption(images))[:, None])

    def is_correct(self, examples: Examples) -> Tensor:
        """A caption is never simply wrong, so every image counts."""
        return torch.ones(len(examples.images), dtype=torch.bool)


def score_mismatched(detector: Detector, images: Tensor) -> Scores:
    """Each image under the caption written for the one before it. Test images are shuffled."""
    assert isinstance(detector, Verification)
    return detector.verify(Examples(images, detector.probe.predict(images).roll(1, dims=0)))
