"""Detectors that ask a network of their own how well an image fits its predicted label."""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from oodrepro.detectors.base import Detector, Explanation
from oodrepro.detectors.probe import PerImages, Predictor
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples


class Verification(Detector):
    # Less than other detectors need, so that it serves a model that cannot be opened.
    probe: Predictor  # type: ignore[assignment]
    mend = "give more images or epochs"

    def __init__(self, probe: Predictor) -> None:
        self.probe = probe
        self._memory = PerImages()

    @abstractmethod
    def verify(self, pairs: Examples) -> Scores:
        """The scores under predictions that are given. For DVN, log p(x|y) or a bound on it."""

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        labels = torch.arange(classes)[:, None].expand(-1, len(images))
        return torch.from_numpy(np.argmax([self.verify(Examples(images, y)) for y in labels], 0))

    def reasons(self, pairs: Examples) -> list[str]:
        """The kind of evidence that lowers each score the most."""
        return ["likelihood"] * len(pairs.images)

    def explain(self, pairs: Examples) -> Explanation:
        return Explanation(
            self.verify(pairs), self.reasons(pairs), np.ones(len(pairs.targets), bool)
        )

    def fit_of_labels(self, pairs: Examples) -> Scores:
        return self.verify(pairs)

    def score(self, images: Tensor) -> Scores:
        return self._memory.get(
            images, "scores", lambda: self.verify(Examples(images, self.predict(images)))
        )
