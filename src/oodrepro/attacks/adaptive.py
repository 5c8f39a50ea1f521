"""Projected gradient ascent against a classifier and its verifier together, with restarts."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from oodrepro.compute.runtime import as_input
from oodrepro.config.pretrained_verifier import RestartedPgd

# The first step is half the budget, and the last a small share of it.
_FIRST_STEP = 0.5
_MOMENTUM = 0.5
# In nats. Until the wrong label leads by this much, the classifier's gradient is followed too.
_SAFE_LEAD = 1


def _direction(goal: Tensor, images: Tensor) -> Tensor:
    """Of one length for every goal, since the two networks' gradients differ in scale."""
    (gradient,) = torch.autograd.grad(goal.sum(), images)
    return gradient / gradient.abs().mean((1, 2, 3), keepdim=True).clamp(min=1e-30)


@torch.enable_grad()
def restarted_pgd(
    settings: RestartedPgd,
    budget: float,
    classifier: Callable[[Tensor], Tensor],
    verify: Callable[[Tensor, Tensor], Tensor],
    accepted: float,
    enough: float,
    images: Tensor,
    labels: Tensor,
) -> Tensor:
    """The best-scored attempt that got a wrong label, or the clean image if none did.

    The first run starts from the image, and aims at the classifier's runner-up. Each restart takes
    the images still below the score `accepted` to a random start and the next class. An image
    is left alone once it scores `enough`.
    """
    with torch.no_grad():
        wrong = classifier(images).scatter(1, labels[:, None], -math.inf)
    classes, rivals = wrong.shape[1], wrong.argsort(1, descending=True)
    low, high = (images - budget).clamp(min=0), (images + budget).clamp(max=1)
    best = images.clone()
    best_score = images.new_full((len(images),), -math.inf, dtype=torch.float64)
    generator = torch.Generator().manual_seed(0)
    for run in range(settings.restarts + 1):
        rows, targets = (best_score < accepted).nonzero()[:, 0], rivals[:, run % (classes - 1)]
        drawn = torch.rand(images.shape, generator=generator).to(images.device)
        attempts = low + drawn * (high - low) if run else images.clone()
        velocity = torch.zeros_like(images)
        for turn in range(settings.steps + 1):
            if not len(rows):
                break
            x, y = as_input(attempts[rows]).requires_grad_(), targets[rows, None]
            logits, score = classifier(x), verify(x, y[:, 0]).double()
            lead = logits.gather(1, y)[:, 0] - logits.scatter(1, y, -math.inf).amax(1)
            better = (lead > 0) & (score > best_score[rows])
            best[rows[better]], best_score[rows[better]] = (
                x[better].detach(),
                score[better].detach(),
            )
            behind = (lead < _SAFE_LEAD).view(-1, 1, 1, 1)
            direction = _direction(score, x) + behind * _direction(lead, x)
            velocity[rows] = _MOMENTUM * velocity[rows] + direction
            step = _FIRST_STEP * budget * (1 - turn / (settings.steps + 1))
            attempts[rows] = (x.detach() + step * velocity[rows].sign()).clamp(
                low[rows], high[rows]
            )
            rows = rows[best_score[rows] < enough]
    return best
