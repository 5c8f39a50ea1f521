"""Gram matrices (Sastry and Oore, 2020)."""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain
from math import inf
from typing import Any, Self
from weakref import ref

import torch
from torch import Tensor

from oodrepro.compute.runtime import joined
from oodrepro.detectors.base import TensorDetector, as_scores
from oodrepro.detectors.probe import Probe, Reader, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# Keeps a deviation from a bound of zero finite.
_GUARD = 1e-6
# A CPU takes so many values through all the powers at once, so that they stay in its cache.
_VALUES_AT_ONCE = 2**19


def gram_sums(feature_map: Tensor, orders: int) -> Tensor:
    """The p-th root of each row sum of F^p (F^p)^T, for p from 1 to `orders`, side by side."""
    size = max(1, _VALUES_AT_ONCE // feature_map.shape[1:].numel())
    if feature_map.is_cpu and len(feature_map) > size:
        return torch.cat([gram_sums(part, orders) for part in torch.split(feature_map, size)])
    pixels = feature_map.permute(0, 2, 3, 1).flatten(1, 2).double()
    power, sums = torch.ones_like(pixels), []
    for order in range(1, orders + 1):
        power *= pixels
        # Summing over channels first spares the matrix itself.
        rows = (power.sum(2)[:, None] @ power)[:, 0]
        sums.append(rows.sign() * rows.abs() ** (1 / order))
    return torch.cat(sums, dim=1)


def _side_by_side(stages: Iterable[Tensor], orders: int) -> Tensor:
    return torch.cat([gram_sums(stage, orders) for stage in stages], dim=1)


class Gram(TensorDetector):
    """score = minus how far those sums leave their training range in the predicted class

    Each stage's total is divided by its mean on held-out images.
    """

    low: Learned[Tensor]
    high: Learned[Tensor]
    usual: Learned[Tensor]

    def __init__(self, probe: Probe, orders: int) -> None:
        self.probe = probe
        self.orders = orders

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        return {"gram": partial(_side_by_side, orders=settings["orders"])}

    def _sums(self, batch: Tensors) -> Tensor:
        sums = batch.of_stages("gram", partial(_side_by_side, orders=self.orders))
        return sums.to(self.probe.device).double()

    def fit(self, train: Examples, held_out: Examples) -> Self:
        probe, device = self.probe, self.probe.device
        tensors = Tensors(probe, train.images, probe.shared(train.images, "gram"))
        batches = tensors.under(train.targets).each(lambda x: (self._sums(x), x.labels), device)
        first = next(batches)
        shape = probe.classes, first[0].shape[1]
        low, high = (torch.full(shape, end, device=device) for end in (inf, -inf))
        for sums, labels in chain([first], batches):
            rows = labels.to(device)[:, None].expand_as(sums)
            low.scatter_reduce_(0, rows, sums.float(), "amin")
            high.scatter_reduce_(0, rows, sums.float(), "amax")
        # A class without training images takes the range of all.
        seen = low <= high
        self.low, self.high = low.where(seen, low.amin(0)), high.where(seen, high.amax(0))
        usual = self._of_set(held_out.images).mean(0)
        self.usual = usual.where(usual > 0, 1)
        return self

    def _deviations(self, batch: Tensors) -> Tensor:
        """Images x stages."""
        sums = self._sums(batch)
        self.low, self.high = self.low.to(sums.device), self.high.to(sums.device)
        low, high = self.low[batch.labels], self.high[batch.labels]
        outside = (low - sums).relu() / (low + _GUARD).abs()
        outside += (sums - high).relu() / (high + _GUARD).abs()
        parts = outside.split([self.orders * means.shape[1] for means in batch.stage_means], dim=1)
        return torch.stack([part.sum(1) for part in parts], dim=1).cpu()

    def _of_set(self, images: Tensor) -> Tensor:
        """The sums of a whole set would not fit in memory."""
        batches = self.probe.tensors(images).each(self._deviations, self.probe.device)
        return self.probe.store.get(images, ref(self), lambda: joined(batches))

    def formula(self, tensors: Tensors) -> Tensor:
        deviations = tensors.get("deviations", lambda: self._deviations(tensors))
        return -(deviations / self.usual).sum(1)

    def score(self, images: Tensor) -> Scores:
        known = {"deviations": self._of_set(images)}
        return as_scores(self.formula(Tensors(self.probe, images, known)))
