"""Virtual-logit matching, ViM (Wang et al., 2022)."""

from typing import Self

import torch
from torch import Tensor

from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.training.objective import Examples


class VirtualLogit(TensorDetector):
    """score = log sum_y exp f(x)_y - alpha |r|

    r is what the principal directions of the last hidden layer leave of it, measured from the
    point where all logits vanish. alpha makes alpha |r| as large as the top logit, on average.
    """

    origin: Learned[Tensor]
    minor: Learned[Tensor]
    alpha: Learned[Tensor]

    def __init__(self, probe: Probe, principal_share: float, centred: bool = False) -> None:
        self.probe = probe
        self.principal_share = principal_share
        self.centred = centred

    def fit(self, train: Examples, held_out: Examples) -> Self:
        head = self.probe.model.head
        weight, bias = (head.get_parameter(name).double().cpu() for name in ("weight", "bias"))
        tensors = self.probe.tensors(train.images)
        top = tensors.logits.amax(1).mean()
        # Below zero, the paper's alpha would count a residual in an image's favour.
        centres = self.centred or bool(top < 0)
        shift = bias.mean() * centres
        self.origin = -torch.linalg.pinv(weight) @ (bias - shift)
        centred = tensors.hidden - self.origin
        principal = int(self.principal_share * centred.shape[1])
        # So few images would lie wholly in those directions, and alpha would measure rounding.
        if len(centred) <= principal:
            principal = int(self.principal_share * len(centred))
        self.minor = torch.linalg.eigh(centred.T @ centred)[1].flip(1)[:, principal:]
        # The weights may lower all logits alike too, and then their mean serves as zero.
        zero = shift.minimum(tensors.logits.mean()) if centres else 0
        self.alpha = (top - zero) / self._residual(tensors).mean()
        return self

    def _residual(self, tensors: Tensors) -> Tensor:
        length: Tensor = ((tensors.hidden - self.origin) @ self.minor).norm(dim=1)
        return length

    def formula(self, tensors: Tensors) -> Tensor:
        return tensors.logits.double().logsumexp(1) - self.alpha * self._residual(tensors)
