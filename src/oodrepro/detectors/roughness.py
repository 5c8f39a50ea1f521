"""A control that learns nothing: a set that it detects is given away by its resizing."""

from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.measurements import Scores


def mean_step(images: Tensor) -> Tensor:
    down, across = (images.double().diff(dim=axis).abs().mean((1, 2, 3)) for axis in (2, 3))
    return (down + across) / 2


class Roughness(Detector):
    """score = minus the mean step between neighbouring pixels"""

    def score(self, images: Tensor) -> Scores:
        return as_scores(-map_batches(mean_step, self.probe.device, images))
