"""Images after one step along the sign of a gradient, as ODIN and others take it."""

from collections.abc import Callable, Hashable
from functools import partial

import torch
from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.probe import Probe

_MOST_SIGNS_KEPT = 10_000 * 3 * 32 * 32


def ascent_direction(objective: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The sign of the gradient of a per-image objective."""
    with torch.enable_grad():
        images = images.detach().requires_grad_()
        return torch.autograd.grad(objective(images).sum(), images)[0].sign().to(torch.int8)


def map_with_signs(
    probe: Probe,
    function: Callable[[Tensor, Tensor], Tensor],
    images: Tensor,
    name: Hashable,
    signs_of: Callable[[Tensor], Tensor],
) -> Tensor:
    """`function` of each batch and its gradient signs, which are kept for other step sizes.

    A large set's signs are made anew instead, so that memory does not grow with it.
    """
    device, store = probe.device, probe.store
    if images.numel() > _MOST_SIGNS_KEPT:
        return map_batches(lambda x: function(x, signs_of(x)), device, images)
    signs = store.get(images, name, lambda: store.kept(map_batches(signs_of, device, images)))
    return map_batches(function, device, images, signs)


def stepped_logits(
    probe: Probe, images: Tensor, name: Hashable, objective: Callable[[Tensor], Tensor], step: float
) -> Tensor:
    """The logits after one sign step up `objective`, whose gradient is kept under `name`."""
    if step == 0:
        return probe.tensors(images).logits

    def logits(batch: Tensor, signs: Tensor) -> Tensor:
        found: Tensor = probe.model(batch + step * signs)
        return found

    signs_of = partial(ascent_direction, objective)
    compute = partial(map_with_signs, probe, logits, images, name, signs_of)
    return probe.store.get(images, (name, step), compute)
