"""The four attacks as Lee et al. (2018) run them, and their triples of clean, noisy and attacked.

They work on normalised pixels, and clip all colours to one range. So an attacked image can lie a
little outside [0, 1].
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from oodrepro.attacks.deepfool import step_to_nearest_boundary
from oodrepro.compute.runtime import as_input, batch_size, each_batch, map_batches, round_to_8_bits
from oodrepro.core.progress import progress
from oodrepro.networks.backbone import Backbone


class Normalised:
    """A classifier of normalised pixels."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.mean, self.deviation = backbone.normalise.mean, backbone.normalise.deviation
        self.low = (-self.mean / self.deviation).min()
        self.high = ((1 - self.mean) / self.deviation).max()

    def __call__(self, x: Tensor) -> Tensor:
        logits: Tensor = self.backbone(self.pixels(x))
        return logits

    def pixels(self, x: Tensor) -> Tensor:
        return x * self.deviation + self.mean

    def clip(self, x: Tensor) -> Tensor:
        return x.clamp(self.low, self.high)


@torch.enable_grad()
def _gradient(loss: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    return torch.autograd.grad(loss(x), x)[0]


def fgsm(model: Normalised, x: Tensor, labels: Tensor, step: float) -> Tensor:
    gradient = _gradient(lambda x: cross_entropy(model(x), labels), x)
    return x + torch.where(gradient >= 0, step, -step) / model.deviation


def bim(model: Normalised, x: Tensor, labels: Tensor, step: float, steps: int) -> Tensor:
    for turn in range(steps):
        signs = _gradient(lambda x: cross_entropy(model(x), labels), x).sign()
        # Only the first step is in normalised units, and so four times as small.
        x = model.clip(x + step * (signs / model.deviation if turn else signs))
    return x


def deepfool(model: Normalised, x: Tensor, labels: Tensor, steps: int, factor: float) -> Tensor:
    x, active = x.clone(), torch.arange(len(x), device=x.device)
    for _ in range(steps):
        with torch.enable_grad():
            step = step_to_nearest_boundary(model, x[active], labels[active], copies=1)
        x[active] += factor * step
        active = active[model(x[active]).argmax(1) == labels[active]]
        if not len(active):
            break
    return x


def cw(model: Normalised, x: Tensor, labels: Tensor, learning_rate: float, steps: int) -> Tensor:
    """Adam on the lead over the clean runner-up. In their code the distance term is always zero."""
    rivals = model(x).scatter(1, labels[:, None], -math.inf).argmax(1)
    pairs = torch.stack([labels, rivals], dim=1)

    def leads(images: Tensor, classes: Tensor) -> Tensor:
        own, rival = model(images).gather(1, classes).unbind(1)
        return (own - rival).relu()

    def total_lead(classes: Tensor, images: Tensor) -> Tensor:
        return leads(images, classes).sum()

    x = x.clone()
    optimiser = torch.optim.Adam([x], learning_rate)
    best, lowest = x.clone(), math.inf
    for _ in range(steps):
        lead = leads(x, pairs)
        x.grad = torch.zeros_like(x)
        if (ahead := lead > 0).any():
            x.grad[ahead] = _gradient(partial(total_lead, pairs[ahead]), x[ahead])
        optimiser.step()
        # Their code keeps the iterate that follows the one of lowest loss.
        if (loss := lead.sum().item()) < lowest:
            best, lowest = x.clone(), loss
        # No later loss could be lower.
        if not loss:
            break
    return best


_ATTACKS: dict[str, Callable[..., Tensor]] = {f.__name__: f for f in (fgsm, bim, deepfool, cw)}


class Triples(NamedTuple):
    """Every image, right or wrong, with its noisy copy and the attack's attempt on it."""

    clean: Tensor
    noisy: Tensor
    attempts: Tensor
    # Whether the classifier gets each of those right, and the attempt once it is rounded.
    clean_right: Tensor
    noisy_right: Tensor
    attempt_right: Tensor
    rounded_right: Tensor

    @property
    def kept(self) -> Tensor:
        return self.clean_right & self.noisy_right & ~self.attempt_right


@torch.no_grad()
def make_triples(
    name: str,
    settings: Mapping[str, Any],
    backbone: Backbone,
    images: Tensor,
    labels: Tensor,
    generator: torch.Generator,
) -> Triples:
    model, clean = Normalised(backbone), as_input(images)
    device = model.mean.device
    keywords = {key: value for key, value in settings.items() if key != "protocol"}
    deviation = keywords.pop("twin_deviation")
    fixed = keywords.pop("batch_size", None)
    size = fixed or batch_size(device, clean)

    def attempt(batch: Tensor, targets: Tensor) -> Tensor:
        attacked = _ATTACKS[name](model, backbone.normalise(batch), targets, **keywords)
        return model.pixels(model.clip(attacked)).cpu()

    def twin(batch: Tensor, noise: Tensor) -> Tensor:
        return model.pixels(model.clip(backbone.normalise(batch) + deviation * noise))

    parts = each_batch(attempt, device, clean, labels, size=size, divisible=not fixed)
    attempts = torch.cat([*progress(parts, name, -(-len(clean) // size))])
    noisy = map_batches(twin, device, clean, torch.randn(clean.shape, generator=generator))
    right = (
        map_batches(backbone, device, x).argmax(1) == labels
        for x in (clean, noisy, attempts, round_to_8_bits(attempts))
    )
    return Triples(clean, noisy, attempts, *right)
