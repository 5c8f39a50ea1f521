"""The class scores in whatever a user's model returns."""

from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oodrepro.core.errors import UserError

# Probabilities in half precision sum to one no better than this.
_ROUNDING = 0.01


def are_probabilities(scores: Tensor) -> bool:
    if not ((scores >= 0) & (scores <= 1)).all():
        return False
    return scores.shape[1] == 1 or bool(((scores.sum(1) - 1).abs() < _ROUNDING).all())


def are_normalised(scores: Tensor) -> bool:
    """Probabilities, or their logarithms."""
    return are_probabilities(scores) or (scores.shape[1] > 1 and are_probabilities(scores.exp()))


def _tensors(output: Any) -> Iterator[Tensor]:
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    if named is not None:
        yield from _tensors(named)
    elif isinstance(output, Tensor):
        yield output
    elif isinstance(output, np.ndarray) and output.dtype.kind == "f":
        yield torch.tensor(output)
    elif isinstance(output, Mapping):
        yield from _tensors(list(output.values()))
    elif is_dataclass(output):
        yield from _tensors(vars(output))
    elif isinstance(output, list | tuple):
        for part in output:
            yield from _tensors(part)


def _as_rows(tensor: Tensor, images: int) -> Tensor | None:
    """`squeeze` drops the axis of one image or of one logit, and a convolution adds two."""
    if images == 1 and tensor.ndim < 2:
        return tensor.reshape(1, -1)
    if tensor.shape[:1] == (images,) and all(size == 1 for size in tensor.shape[2:]):
        return tensor.reshape(images, -1)
    return None


def class_scores(output: Any, batch: Tensor, name: str) -> list[Tensor]:
    """Each tensor of N x outputs, in float32. Only that named `logits`, if one is."""
    rows = (_as_rows(t, len(batch)) for t in _tensors(output) if t.is_floating_point())
    found = [scores.to(batch.device, torch.float32) for scores in rows if scores is not None]
    if not found:
        raise UserError(f"{name} must return logits or probabilities, as floats of N x classes.")
    return found


def place_of_logits(found: list[Tensor], classes: int | None, name: str) -> int:
    """Of several tensors, the one that alone fits, or from which the other is made."""
    if len(found) == 1:
        return 0
    fitting = [place for place, scores in enumerate(found) if scores.shape[1] == classes]
    if classes == 2 and not fitting:
        fitting = [place for place, scores in enumerate(found) if scores.shape[1] == 1]
    if len(fitting) == 2:
        for place, other in (fitting, fitting[::-1]):
            logits = found[place]
            made = logits.softmax(1) if logits.shape[1] > 1 else logits.sigmoid()
            if torch.allclose(made, found[other], atol=_ROUNDING):
                return place
    if len(fitting) != 1:
        raise UserError(
            f"{name} returns {len(found)} tensors that could be its logits. "
            "Return only those, or a dictionary that calls them 'logits'."
        )
    return fitting[0]
