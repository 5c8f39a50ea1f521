"""ODIN (Liang et al., 2018)."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Self

import numpy as np
from torch import Tensor

from oodrepro.core.progress import progress
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.msp import log_top_probability
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.state import Learned
from oodrepro.detectors.stepping import stepped_logits
from oodrepro.detectors.summaries import top_log_odds
from oodrepro.detectors.tuning import Merit, merit
from oodrepro.measurements import Scores


class SteppedSoftmax(Detector):
    """score = log max_y softmax(f(x') / T)_y

    x' is x after one unclipped sign step that raises that same probability.
    """

    def __init__(self, probe: Probe, temperature: float, step: float) -> None:
        self.probe = probe
        self.temperature = temperature
        self.step = step

    def _logits(self, images: Tensor) -> Tensor:
        # The odds rise with the probability, so their gradient has the same sign.
        def odds(batch: Tensor) -> Tensor:
            return top_log_odds(self.probe.model(batch) / self.temperature)

        return stepped_logits(self.probe, images, ("odin", self.temperature), odds, self.step)

    def predict(self, images: Tensor) -> Tensor:
        return self._logits(images).argmax(1)

    def score(self, images: Tensor) -> Scores:
        return as_scores(log_top_probability(self._logits(images).double() / self.temperature))


class Odin(Detector):
    """The stepped softmax whose temperature and step do best on the validation images."""

    temperature: Learned[float]
    step: Learned[float]

    def __init__(self, probe: Probe, temperatures: Sequence[float], steps: Sequence[float]) -> None:
        self.probe = probe
        self.temperatures = temperatures
        self.steps = steps

    def grid(self) -> list[tuple[float, float]]:
        return list(product(self.temperatures, self.steps))

    def rank(self, found: Merit) -> tuple[float, ...]:
        """What decides between settings. The first of equals wins."""
        return found

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        def rank(pair: tuple[float, float]) -> tuple[float, ...]:
            candidate = SteppedSoftmax(self.probe, *pair)
            scores = np.concatenate([candidate.score(images) for images in positives])
            return self.rank(merit(scores, candidate.score(negatives)))

        self.temperature, self.step = max(progress(self.grid(), "tuning ODIN"), key=rank)
        return self

    def score(self, images: Tensor) -> Scores:
        return SteppedSoftmax(self.probe, self.temperature, self.step).score(images)

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {"temperature": self.temperature, "step": self.step}
