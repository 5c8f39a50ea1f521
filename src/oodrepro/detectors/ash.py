"""Activation shaping, ASH-S (Djurisic et al., 2023)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.detectors.tuning import Merit, merit

# Only activations of both signs, or none at all, take the ratio of the sums this far.
_LARGEST_RATIO = 50


class Ash(TensorDetector):
    """score = the energy of the logits, once the weakest of the last hidden layer is pruned

    The rest is scaled by exp(the sum before / the sum after). Tuning chooses the pruned share.
    """

    share: Learned[float]

    def __init__(self, probe: Probe, shares: Sequence[float]) -> None:
        self.probe = probe
        self.shares = shares
        self.share = shares[0]

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        def rank(share: float) -> Merit:
            score = Ash(self.probe, [share]).score
            return merit(np.concatenate([score(images) for images in positives]), score(negatives))

        self.share = max(self.shares, key=rank)
        return self

    def formula(self, tensors: Tensors) -> Tensor:
        hidden = tensors.hidden.to(self.probe.device)
        width = hidden.shape[1]
        kept, places = hidden.topk(max(1, width - round(self.share * width)))
        ratio = (hidden.sum(1) / kept.sum(1)).nan_to_num(0).clamp(max=_LARGEST_RATIO)
        shaped = torch.zeros_like(hidden).scatter(1, places, kept * ratio.exp()[:, None])
        logits: Tensor = self.probe.model.head(shaped)
        return logits.double().logsumexp(1)
