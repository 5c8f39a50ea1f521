"""A classifier as probes, attacks and detectors see it, wherever it comes from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import torch
from torch import Tensor, nn

from oodrepro.core.storage import fingerprint
from oodrepro.data.pixels import BENCHMARK_SHAPE, Shape
from oodrepro.methods.method import Need
from oodrepro.networks.backbone import Backbone, pool

# A result's last digits can depend on how many images pass together, so this number never does
# on the cores.
_PART = 25


def test_cards(shape: Shape) -> Tensor:
    """Three images of soft colours. Files hold their scores, so they never change."""
    colours = (torch.arange(3 * 3 * 16.0).square() % 101 / 100).view(3, 3, 4, 4)
    cards: Tensor = nn.functional.interpolate(colours, tuple(shape), mode="bilinear")
    return cards


def state_fingerprint(network: nn.Module) -> str:
    return fingerprint(*(tensor.cpu().numpy() for tensor in network.state_dict().values()))


class Model(nn.Module, ABC):
    """Floats in [0, 1] as N x 3 x H x W go in, and differentiable logits come out."""

    classes: int
    # Of the images that it takes.
    shape: Shape

    @property
    @abstractmethod
    def head(self) -> nn.Module:
        """From the last hidden layer to the logits. Linear, unless a method trains its own."""

    @abstractmethod
    def stages(self, images: Tensor) -> Iterator[Tensor]:
        """Each N x C x H x W, computed no sooner than it must be. The last leads to the head."""

    def lacks(self, need: Need) -> str | None:
        """Why this model cannot give that, and the mend, in sentences. None if it can."""
        return None

    def obstacle(self, needs: Iterable[Need]) -> str | None:
        """Why a detector with these needs cannot run on this model, if it cannot."""
        return next(filter(None, map(self.lacks, sorted(needs, key=lambda n: n.value))), None)

    def fingerprint(self) -> str:
        """Of the weights."""
        return state_fingerprint(self)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def stage_features(self, images: Tensor, stage: int) -> Tensor:
        """The spatial mean of one stage."""
        return pool(next(islice(self.stages(images), stage, None)))

    def embed(self, images: Tensor) -> Tensor:
        """The last hidden layer."""
        *_, last = self.stages(images)
        return pool(last)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.embed(images))
        return logits


class BuiltInModel(Model):
    """One of our own backbones, trained here or released."""

    shape = BENCHMARK_SHAPE
    backbone: Backbone
    # As `map`, but it may run the parts of a batch at once. Only for a frozen model.
    map_parts: Callable[..., Iterable[Tensor]] | None = None

    @property
    def head(self) -> nn.Module:
        return self.backbone.head

    def stages(self, images: Tensor) -> Iterator[Tensor]:
        # A hook on a layer expects the whole batch.
        hooks = (layer._forward_hooks or layer._forward_pre_hooks for layer in self.modules())
        if not self.map_parts or len(images) <= _PART or images.requires_grad or any(hooks):
            yield from self.backbone.feature_maps(images)
            return
        parts = [self.backbone.feature_maps(part) for part in torch.split(images, _PART)]
        for _ in self.backbone.stages:
            yield torch.cat(list(self.map_parts(next, parts)))
