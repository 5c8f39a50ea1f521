"""Activation shaping, ASH-S (Djurisic et al., 2023), written as a user would write a detector."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from oodrepro.detectors.base import as_scores
from oodrepro.detectors.plugin import HiddenPlugin
from oodrepro.detectors.tuning import Merit, merit
from oodrepro.networks.model import Model

# Only activations of both signs, or none at all, take the ratio of the sums this far.
_LARGEST_RATIO = 50


class Ash:
    """score = the energy of the logits, once the weakest of the last hidden layer is pruned

    The rest is scaled by exp(the sum before / the sum after). Tuning chooses the pruned share.
    """

    reads = "hidden"

    def __init__(self, model: Model, shares: Sequence[float] = (0.9,)) -> None:
        self.head = model.head
        self.shares = shares
        self.share = shares[0]

    def _energy(self, hidden: Tensor, share: float) -> Tensor:
        width = hidden.shape[1]
        kept, places = hidden.topk(max(1, width - round(share * width)))
        ratio = (hidden.sum(1) / kept.sum(1)).nan_to_num(0).clamp(max=_LARGEST_RATIO)
        shaped = torch.zeros_like(hidden).scatter(1, places, kept * ratio.exp()[:, None])
        logits: Tensor = self.head(shaped)
        return logits.double().logsumexp(1)

    def tune(self, positives: Iterable[Tensor], negatives: Iterable[Tensor]) -> None:
        sets = [torch.cat(list(batches)) for batches in (positives, negatives)]

        def rank(share: float) -> Merit:
            return merit(*(as_scores(self._energy(hidden, share)) for hidden in sets))

        self.share = max(self.shares, key=rank)

    def score(self, hidden: Tensor) -> Tensor:
        return self._energy(hidden, self.share)

    def state_dict(self) -> dict[str, Tensor]:
        return {"share": torch.tensor(self.share, dtype=torch.float64)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.share = float(state["share"])


class AshDetector(HiddenPlugin):
    plain = Ash
