"""A frozen copy of a user's module, so that theirs stays as it is."""

import copy
from contextlib import suppress
from typing import Any

import torch
from torch import nn

_BOOKKEEPING = frozenset(vars(nn.Module()))


def _uncopyable(module: nn.Module) -> dict[int, Any]:
    """Such as a lock, or the weight that pruning or weight norm computes anew in each pass."""
    parts = {id(part): part for part in module.modules()}
    shared = {}
    for part in parts.values():
        for value in (value for name, value in vars(part).items() if name not in _BOOKKEEPING):
            try:
                copy.deepcopy(value, dict(parts))
            except (RuntimeError, TypeError):
                shared[id(value)] = value
    return shared


def _unwrapped(module: nn.Module) -> nn.Module:
    """`torch.compile` and `DataParallel` change no answer, but hide a pass from its watcher."""
    if isinstance(module, torch.jit.ScriptModule):
        return module
    children = dict(module.named_children())
    if isinstance(module, nn.DataParallel) or "_orig_mod" in children:
        return _unwrapped(*children.values())
    for name, child in children.items():
        module.add_module(name, _unwrapped(child))
    return module


@torch.no_grad()
def frozen_copy(module: nn.Module, device: torch.device) -> nn.Module:
    try:
        copied = copy.deepcopy(module)
    except (RuntimeError, TypeError):
        copied = copy.deepcopy(module, _uncopyable(module))
    copied = _unwrapped(copied).to(device)
    # A graph from `torch.export` keeps the mode that it was traced in, and refuses `eval`.
    with suppress(NotImplementedError):
        copied.eval()
    # TorchScript has no `requires_grad_`.
    for parameter in copied.parameters():
        parameter.requires_grad = False
    return copied
