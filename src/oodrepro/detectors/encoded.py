"""What the detectors on a frozen, pretrained encoder share: each image passes through it once."""

from typing import Any

import torch
from torch import Tensor

from oodrepro.adapters.hub.network import ImageEncoder
from oodrepro.compute.runtime import batch_size, each_batch, joined
from oodrepro.core.progress import progress
from oodrepro.detectors.base import Detector
from oodrepro.detectors.probe import Probe
from oodrepro.training.objective import Examples

_FEWEST_REMEMBERED = 20


def places_in_class(labels: Tensor) -> Tensor:
    ordered, rows = labels.sort(stable=True)
    places = torch.arange(len(labels)) - torch.searchsorted(ordered, ordered)
    return places[rows.argsort()]


def evenly_chosen(labels: Tensor, most: int) -> Tensor:
    """The rows of each class's first images. What a small class lacks, the others make up."""
    places = places_in_class(labels)
    count = max(most, int((places < _FEWEST_REMEMBERED).sum()))
    return places.argsort(stable=True)[:count].sort().values


def encoded(probe: Probe, network: ImageEncoder, images: Tensor) -> Tensor:
    """The features, on the host. The probe's store keeps them."""

    @torch.no_grad()
    def compute(new: Tensor) -> Tensor:
        size = batch_size(network.device, torch.empty(0, 3, *network.shape))
        parts = each_batch(network, network.device, new, size=size)
        return joined(part.cpu() for part in progress(parts, "Encoding", -(-len(new) // size)))

    return probe.store.column(images, network.fingerprint, compute).cpu()


class OnEncoder(Detector):
    def __init__(self, probe: Probe, network: ImageEncoder, remembered: int) -> None:
        self.probe = probe
        self.network = network
        self.remembered = remembered

    def features(self, images: Tensor) -> Tensor:
        return encoded(self.probe, self.network, images)

    def chosen(self, train: Examples) -> tuple[Tensor, Examples]:
        """The training images that it remembers, and their rows."""
        rows = evenly_chosen(train.targets, self.remembered)
        images = self.probe.store.get(train.images, len(rows), lambda: train.images[rows])
        return rows, Examples(images, train.targets[rows])

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {"encoder_hash": self.network.fingerprint}
