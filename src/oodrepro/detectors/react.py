"""Rectified activations, ReAct (Sun et al., 2021)."""

from typing import Self

import numpy as np
from torch import Tensor

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.training.objective import Examples


class ReAct(TensorDetector):
    """score = the energy of the logits, once the last hidden layer is clipped from above

    The ceiling is a quantile of all that layer's activations on the training images.
    """

    ceiling: Learned[float]

    def __init__(self, probe: Probe, quantile: float) -> None:
        self.probe = probe
        self.quantile = quantile

    def fit(self, train: Examples, held_out: Examples) -> Self:
        # torch's own quantile stops at 16 million values.
        hidden = self.probe.tensors(train.images).hidden.numpy()
        self.ceiling = float(np.quantile(hidden, self.quantile))
        return self

    def formula(self, tensors: Tensors) -> Tensor:
        clipped = tensors.hidden.to(self.probe.device).clamp(max=self.ceiling)
        logits: Tensor = self.probe.model.head(clipped)
        return logits.double().logsumexp(1)
