"""Monte Carlo dropout (Gal, 2016), which the Dirichlet paper calls BNN.

Dropout is in two hidden layers of the head. Many scores tie.
"""

import torch
from torch import Tensor, nn

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.training.dropout import DropoutClassifier


class McDropout(TensorDetector):
    """score = the share of passes that predict the commonest class: 1 - the variation ratio."""

    def __init__(self, probe: Probe, passes: int) -> None:
        self.probe = probe
        self.passes = passes

    def _agreement(self, features: Tensor) -> Tensor:
        model = self.probe.model
        assert isinstance(model, DropoutClassifier)
        # Every image meets the same dropout masks, so its score does not depend on its batch.
        generator = torch.Generator().manual_seed(model.spec.seed)
        hidden = features.expand(self.passes, -1, -1)
        for layer in model.head.children():
            if isinstance(layer, nn.Dropout):
                kept = torch.rand(self.passes, 1, hidden.shape[2], generator=generator) >= layer.p
                hidden = hidden * kept.to(hidden.device) / (1 - layer.p)
            else:
                hidden = layer(hidden)
        counts = nn.functional.one_hot(hidden.argmax(2), hidden.shape[2]).sum(0)
        return counts.amax(1).double() / self.passes

    def formula(self, tensors: Tensors) -> Tensor:
        return map_batches(self._agreement, self.probe.device, tensors.hidden)
