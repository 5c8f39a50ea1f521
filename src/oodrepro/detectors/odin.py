"""ODIN (Liang et al., 2018)."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from torch import Tensor

from oodrepro.detectors.base import TunedDetector
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.stepped_softmax import SteppedSoftmax
from oodrepro.detectors.tuning import merit
from oodrepro.measurements import Scores
from oodrepro.progress import progress


class Odin(TunedDetector):
    """The stepped softmax whose temperature and step do best on the validation images."""

    def __init__(self, probe: Probe, temperatures: Sequence[float], steps: Sequence[float]) -> None:
        self.probe = probe
        self.temperatures = temperatures
        self.steps = steps

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        grid = [
            SteppedSoftmax(self.probe, *pair) for pair in product(self.temperatures, self.steps)
        ]
        self.chosen = max(
            progress(grid, "tuning ODIN"),
            key=lambda candidate: merit(
                np.concatenate([candidate.score(images) for images in positives]),
                candidate.score(negatives),
            ),
        )
        return self

    def score(self, images: Tensor) -> Scores:
        return self.chosen.score(images)

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {"temperature": self.chosen.temperature, "step": self.chosen.step}
