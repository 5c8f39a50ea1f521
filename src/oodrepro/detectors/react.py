"""Rectified activations, ReAct (Sun et al., 2021), written as a user would write a detector."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch
from torch import Tensor

from oodrepro.detectors.plugin import HiddenPlugin
from oodrepro.networks.model import Model


class ReAct:
    """score = the energy of the logits, once the last hidden layer is clipped from above

    The ceiling is a quantile of all that layer's activations on the training images.
    """

    reads = "hidden"

    def __init__(self, model: Model, quantile: float = 0.9) -> None:
        self.head = model.head
        self.quantile = quantile

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        # torch's own quantile stops at 16 million values.
        values = np.concatenate([hidden.cpu().numpy() for hidden, _ in batches])
        self.ceiling = float(np.quantile(values, self.quantile, overwrite_input=True))

    def score(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.head(hidden.clamp(max=self.ceiling))
        return logits.double().logsumexp(1)

    def state_dict(self) -> dict[str, Tensor]:
        return {"ceiling": torch.tensor(self.ceiling, dtype=torch.float64)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.ceiling = float(state["ceiling"])


class ReActDetector(HiddenPlugin):
    plain = ReAct
