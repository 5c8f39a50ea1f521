"""The few numbers by which the feature verifier knows an image."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

_PATCH = 4
# A quarter of a grey level, so that a flat image is not infinitely far from the others.
_QUIET = 1e-3
# Keeps the gradient of a constant channel's deviation finite.
_LEAST_VARIANCE = 1e-8


def _cosines(length: int, like: Tensor) -> Tensor:
    """The orthonormal DCT-II, one frequency per row."""
    steps = torch.arange(length).to(like)
    return functional.normalize(torch.cos(math.pi * steps[:, None] * (steps + 0.5) / length))


def spectrum(images: Tensor) -> Tensor:
    """The log mean magnitude of each of 48 frequencies, in colour and space, over 4x4 patches."""
    space = _cosines(_PATCH, images)
    filters = torch.einsum("ac,ui,vj->auvcij", _cosines(3, images), space, space).flatten(0, 2)
    return (functional.conv2d(images, filters).abs().mean((2, 3)) + _QUIET).log()


def stage_summary(stages: Iterable[Tensor]) -> Tensor:
    """Each stage's channel means and deviations, as a direction and a log length.

    Unfamiliar images excite a network weakly. Taken as they are, their small activations would lie
    close to every class.
    """
    parts = []
    for stage in stages:
        mean = stage.mean((2, 3), keepdim=True)
        deviation = ((stage - mean).square().mean((2, 3)) + _LEAST_VARIANCE).sqrt()
        both = torch.cat([mean.flatten(1), deviation], dim=1)
        length = both.norm(dim=1, keepdim=True)
        parts += [both / length, length.log()]
    return torch.cat(parts, dim=1)


def log_odds(logits: Tensor, labels: Tensor) -> Tensor:
    """log p - log(1 - p) of each label."""
    own = logits.gather(1, labels[:, None])[:, 0]
    return own - logits.scatter(1, labels[:, None], -math.inf).logsumexp(1)


def top_log_odds(logits: Tensor) -> Tensor:
    """log p - log(1 - p) of the predicted class, which no confidence saturates."""
    return log_odds(logits, logits.argmax(1))
