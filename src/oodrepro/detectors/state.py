"""What a detector has learned, as named tensors, and back again.

A learned value is a tensor, an array, a number, or a list, dictionary or dataclass of such values.
Its declared type says how to rebuild it, so no file need name a class. Tensors come back on the
host: a detector moves those that it wants on the device when it scores.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import torch
from torch import Tensor

from oodrepro.measurements import Scores

T = TypeVar("T")
# Marks an attribute that `fit` or `tune` sets, as in `means: Learned[Tensor]`.
Learned = Annotated[T, "learned"]


def learned_attributes(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: get_args(hint)[0] for name, hint in hints.items() if "learned" in get_args(hint)}


def flattened(name: str, value: Any) -> dict[str, Tensor]:
    if isinstance(value, Tensor):
        return {name: value}
    if isinstance(value, np.ndarray | float | int):
        return {name: torch.from_numpy(np.asarray(value))}
    if isinstance(value, list):
        value = dict(enumerate(value))
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    tensors: dict[str, Tensor] = {}
    for key, part in value.items():
        tensors |= flattened(f"{name}.{key}", part)
    return tensors


def rebuilt(name: str, kind: Any, state: Mapping[str, Tensor]) -> Any:
    if kind is Tensor:
        return state[name]
    if kind == Scores:
        return state[name].numpy()
    if kind in (float, int):
        return state[name].item()
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind).items()
        return kind(**{key: rebuilt(f"{name}.{key}", part, state) for key, part in hints})
    inside = (key.removeprefix(f"{name}.") for key in state if key.startswith(f"{name}."))
    keys = {key.partition(".")[0] for key in inside}
    parts = {key: rebuilt(f"{name}.{key}", get_args(kind)[-1], state) for key in keys}
    return [parts[str(i)] for i in range(len(parts))] if get_origin(kind) is list else parts
