"""A classifier that is trained by a user's loss, or by one of pytorch-ood's."""

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn

from oodrepro.core.addresses import failure, load_address
from oodrepro.core.errors import UserError
from oodrepro.training.classification import Classifier

Loss = Callable[[Tensor, Tensor], Tensor]


def _further_needs(found: Any) -> list[str]:
    """What it takes beyond logits and labels. pytorch-ood's losses say so in their `info`."""
    if (info := getattr(found, "info", None)) and hasattr(info, "supervised"):
        needs = sorted({each.value for each in info.inputs} - {"logits"})
        return needs + ["outlier images to train on"] * info.supervised
    if not isinstance(found, type):
        return []
    call = found.forward if issubclass(found, nn.Module) else found.__call__
    further = list(inspect.signature(call).parameters.values())[3:]
    return [p.name for p in further if p.default is p.empty and str(p)[0] != "*"]


def load_loss(options: Mapping[str, Any]) -> Loss:
    """Refuses a loss that we cannot train as it is meant to be."""
    address, found = options["code"], load_address(options["code"])
    if needs := _further_needs(found):
        raise UserError(
            f"{address} needs {' and '.join(needs)}. A loss here gets only logits and labels. "
            "Train with it yourself, and name the checkpoints in own.classifiers."
        )
    try:
        build = found if isinstance(found, type) else partial(partial, found)
        loss: Loss = build(**options["settings"])
    except Exception as error:
        raise failure(f"Cannot build {address}. Check its settings", error) from error
    if isinstance(loss, nn.Module) and any(p.requires_grad for p in loss.parameters()):
        raise UserError(
            f"{address} has parameters of its own, and only the classifier's are trained here. "
            "Train with it yourself, and name the checkpoints in own.classifiers."
        )
    return loss


class OwnLossClassifier(Classifier):
    # Many losses read values on the host, as pytorch-ood's do to drop unlabelled images.
    is_replayable = False

    @cached_property
    def _criterion(self) -> Loss:
        """Only training loads it, so stored weights choose no code to run."""
        loss = load_loss(self.spec.options)
        return loss.to(self.device) if isinstance(loss, nn.Module) else loss

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        logits, criterion, address = self(images), self._criterion, self.spec.options["code"]
        try:
            # In float32, as cross-entropy is under autocast.
            with torch.autocast(self.device.type, enabled=False):
                value = criterion(logits.float(), targets)
        except Exception as error:
            raise failure(f"{address} failed on logits and labels", error) from error
        if not (isinstance(value, Tensor) and value.ndim == 0 and value.requires_grad):
            raise UserError(
                f"{address} must return the batch's mean loss, as a tensor of one number "
                "that has a gradient."
            )
        return value
