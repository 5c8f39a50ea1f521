"""A detector of your own: how close an image's last hidden layer lies to the nearest class."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor


class NearestMean:
    def __init__(self, model: torch.nn.Module, norm: float = 2) -> None:
        self.model = model
        self.norm = norm

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        pairs = [(self.model.embed(images), labels) for images, labels in batches]
        hidden, labels = (torch.cat(column) for column in zip(*pairs, strict=True))
        self.means = torch.stack([hidden[labels == label].mean(0) for label in labels.unique()])

    def score(self, images: Tensor) -> Tensor:
        return -torch.cdist(self.model.embed(images), self.means, self.norm).amin(1)

    def state_dict(self) -> dict[str, Tensor]:
        return {"means": self.means}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.means = state["means"]
