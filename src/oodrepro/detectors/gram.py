"""Gram matrices (Sastry and Oore, 2020)."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import inf
from typing import Any, Self

import torch
from torch import Tensor

from oodrepro.compute.runtime import batch_size, each_batch, joined
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.probe import Columns, Outputs, Probe, Reader
from oodrepro.detectors.state import Learned
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# Keeps a deviation from a bound of zero finite.
_GUARD = 1e-6


def gram_sums(feature_map: Tensor, orders: int) -> Tensor:
    """The p-th root of each row sum of F^p (F^p)^T, for p from 1 to `orders`, side by side."""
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


class Gram(Detector):
    """score = minus how far those sums leave their training range in the predicted class

    Each stage's total is divided by its mean on held-out images.
    """

    learns_from_held_out = True
    low: Learned[Tensor]
    high: Learned[Tensor]
    usual: Learned[Tensor]

    def __init__(self, probe: Probe, orders: int) -> None:
        self.probe = probe
        self.orders = orders

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        return {"gram": partial(_side_by_side, orders=settings["orders"])}

    def _sums(self, images: Tensor, labels: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Batch by batch, with the labels."""
        device, model = self.probe.device, self.probe.model
        shared = self.probe.shared(images, "gram")
        source, size = images if shared is None else shared, batch_size(device, images)

        def of_batch(batch: Tensor, its_labels: Tensor) -> tuple[Tensor, Tensor]:
            sums = _side_by_side(model.stages(batch), self.orders) if shared is None else batch
            return sums.double(), its_labels

        return each_batch(of_batch, device, source, labels, size=size)

    @torch.no_grad()
    def fit(self, train: Examples, held_out: Examples) -> Self:
        device, classes = self.probe.device, self.probe.model.classes
        width = next(self._sums(train.images[:1], train.targets[:1]))[0].shape[1]
        low, high = (torch.full((classes, width), end, device=device) for end in (inf, -inf))
        for exact, labels in self._sums(*train):
            sums = exact.float()
            rows = labels[:, None].expand_as(sums)
            low.scatter_reduce_(0, rows, sums, "amin")
            high.scatter_reduce_(0, rows, sums, "amax")
        # A class without training images takes the range of all.
        seen = low <= high
        self.low, self.high = low.where(seen, low.amin(0)), high.where(seen, high.amax(0))
        usual = self._deviations(held_out.images).mean(0)
        self.usual = usual.where(usual > 0, 1)
        return self

    def _outside(self, sums: Tensor, predicted: Tensor, outputs: Outputs) -> Tensor:
        """Images x stages. `outputs` tell the stages' widths."""
        low, high = self.low[predicted], self.high[predicted]
        outside = (low - sums).relu() / (low + _GUARD).abs()
        outside += (sums - high).relu() / (high + _GUARD).abs()
        parts = outside.split([self.orders * means.shape[1] for means in outputs.features], dim=1)
        return torch.stack([part.sum(1) for part in parts], dim=1).cpu()

    def _deviations(self, images: Tensor) -> Tensor:
        self.low, self.high = self.low.to(self.probe.device), self.high.to(self.probe.device)

        @torch.no_grad()
        def compute() -> Tensor:
            outputs, each = self.probe.outputs(images), self._sums(images, self.predict(images))
            return joined(self._outside(*batch, outputs) for batch in each)

        return self.probe.memory.get(images, self, compute)

    def _total(self, deviations: Tensor) -> Tensor:
        return -(deviations / self.usual).sum(1)

    def score(self, images: Tensor) -> Scores:
        return as_scores(self._total(self._deviations(images)))

    def exported(self, batch: Tensor, found: Columns, labels: Tensor) -> tuple[Tensor, Tensor]:
        return labels, self._total(self._outside(found["gram"].double(), labels, Outputs.of(found)))
