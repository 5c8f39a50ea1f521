"""The entropy score of the variational Dirichlet framework.

Eq. 9 steps towards the predicted label, with alpha unsmoothed, and the image is not clipped. The
loss of Eqs. 4-6 is in `training/dirichlet.py`, and the formulas are in `networks/dirichlet.py`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.stepping import stepped_logits
from oodrepro.measurements import CONCENTRATION_EDGES, Scores
from oodrepro.networks.dirichlet import entropy, expected_surprise

SMOOTHINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "log1p": torch.log1p,
    "sqrt": torch.sqrt,
    "cbrt": lambda alpha: alpha ** (1 / 3),
    "identity": lambda alpha: alpha,
    "square": torch.square,
    "sigmoid": torch.sigmoid,
    "softsign": lambda alpha: alpha / (1 + alpha),
    "released": lambda alpha: alpha.log().relu() + 1,
}


class DirichletEntropy(Detector):
    """score = -H[Dir(smooth(alpha(x')))] (Eq. 8), where x' is x after the step of Eq. 9."""

    def __init__(self, probe: Probe, smoothing: str, step: float) -> None:
        self.probe = probe
        self.smoothing = smoothing
        self.step = step

    def _belief(self, images: Tensor) -> Tensor:
        alpha = self.probe.model(images).double().exp()
        # The logarithm keeps the sign of the gradient, and keeps it from underflowing in float32.
        return -expected_surprise(alpha, alpha.argmax(1)).log()

    def concentration(self, images: Tensor) -> Tensor:
        logits = stepped_logits(self.probe, images, "dirichlet", self._belief, self.step)
        return SMOOTHINGS[self.smoothing](logits.double().exp())

    def score(self, images: Tensor) -> Scores:
        return as_scores(-entropy(self.concentration(images)))

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        def histogram(images: Tensor) -> Any:
            edges = CONCENTRATION_EDGES
            magnitudes = as_scores(self.concentration(images).log10()).clip(edges[0], edges[-1])
            return np.histogram(magnitudes, edges)[0].tolist()

        return {
            "clean_concentration": histogram(clean),
            "negative_concentration": histogram(negatives),
        }
