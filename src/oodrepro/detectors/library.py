"""Any detector of pytorch-ood as a plain class of ours."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from oodrepro.core.errors import UserError
from oodrepro.detectors.library_scores import SCORES, best_temperature
from oodrepro.methods.library import ADDRESS, PACKAGE, REFUSED, WITH_A_PASS
from oodrepro.methods.revisions import REVISIONS
from oodrepro.networks.backbone import pool
from oodrepro.networks.model import Model

# What it has no default for. DICE's is from its paper, and ViM gets half of the dimensions.
_SPARSITY = 0.7
# These differentiate by the weights, which the library's own examples limit to the last layer's.
_ON_THE_HEAD = ("GradNorm", "GradUncertainty")
# In the state of a detector that we correct. A guard of 0.2 lacks it, and scores as it did then.
_CORRECTED = "corrected"


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function


class _OfLibrary:
    theirs: Any
    reads = learns_from = "hidden"

    def __init__(self, model: Model, **settings: Any) -> None:
        self.model, self.head = model, deepcopy(model.head)
        self.kind = next(
            (kind for kind in ("logits", "features", "feature_maps") if self._takes(kind)), "images"
        )
        name, parameters = self.theirs.__name__, inspect.signature(self.theirs).parameters
        on_images = self.reads == "images"
        self.head.requires_grad_(name in _ON_THE_HEAD)
        weight, bias = (self.head.get_parameter(part).detach() for part in ("weight", "bias"))
        on_maps = nn.Sequential(_Function(pool), self.head)
        offered = {
            "model": _Function(model.forward) if on_images else self.head,
            "encoder": _Function(model.embed) if on_images else nn.Identity(),
            "backbone": _Function(self._last_map) if on_images else nn.Identity(),
            "head": on_maps if "backbone" in parameters else self.head,
            "w": weight,
            "b": bias,
            "d": weight.shape[1] // 2,
            **({"p": _SPARSITY} if name == "DICE" else {}),
        }
        keywords = {key: value for key, value in offered.items() if key in parameters}
        self.detector = self.theirs(**keywords | settings).to(model.device)
        self.name = name
        is_revised = self.theirs.__module__.startswith(PACKAGE) and ADDRESS + name in REVISIONS
        self.known = {_CORRECTED: torch.tensor(True)} if is_revised else {}

    def _takes(self, kind: str) -> bool:
        return hasattr(self.theirs, f"predict_{kind}") and self.theirs.__name__ not in WITH_A_PASS

    def _last_map(self, images: Tensor) -> Tensor:
        *_, last = self.model.stages(images)
        if last.shape[2:] == (1, 1):
            raise ValueError("the model's logits do not come from the mean of a feature map")
        return last

    def _as_input(self, hidden: Tensor) -> Tensor:
        """The last hidden layer is a map of one pixel, as in those detectors' papers."""
        if _CORRECTED in self.known:
            self.head, hidden = self.head.double(), hidden.double()
        if self.kind == "logits":
            logits: Tensor = self.head(hidden)
            return logits
        return hidden[:, :, None, None] if self.kind == "feature_maps" else hidden

    def fit(self, batches: Iterable[tuple[Tensor, Tensor]]) -> None:
        if self.detector.requires_fit:
            hidden, labels = zip(*batches, strict=True)
            self.known |= {"hidden": torch.cat(hidden), "labels": torch.cat(labels)}
        self.load_state_dict(self.known)

    def state_dict(self) -> Mapping[str, Tensor]:
        """The library saves nothing, so it is fitted again on these."""
        return self.known

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        if self.name == "OpenMax" and self.known and _CORRECTED not in state:
            raise UserError("its verdicts depended on the batch in this file. Fit it again")
        self.known = dict(state)
        if self.name == "GradNorm" and _CORRECTED in state:
            self.detector.param_filter = lambda name: name == "weight"
        if self.name == "TemperatureScaling" and _CORRECTED in state:
            self.detector.t.data.fill_(
                best_temperature(self._as_input(state["hidden"]), state["labels"])
            )
        elif "hidden" in state:
            fit = getattr(self.detector, f"fit_{self.kind.replace('images', 'features')}")
            with torch.enable_grad():
                fit(self._as_input(state["hidden"].clone()).detach(), state["labels"])

    def score(self, inputs: Tensor) -> Tensor:
        inputs = self._as_input(inputs)
        if self.name in SCORES and _CORRECTED in self.known:
            return SCORES[self.name](self.detector, inputs)
        if self.kind == "images":
            with torch.enable_grad():
                scores: Tensor = self.detector.predict(inputs)
        else:
            scores = getattr(self.detector, f"predict_{self.kind}")(inputs)
        # Its larger scores mean more out-of-distribution.
        return -scores.detach().flatten()


def is_of_library(found: object) -> bool:
    bases = found.__mro__ if isinstance(found, type) else ()
    return any(base.__module__ == "pytorch_ood.api" for base in bases)


def as_plain(theirs: type) -> type:
    if reason := REFUSED.get(name := theirs.__name__):
        raise UserError(f"pytorch-ood's {name} cannot run here: {reason}.")
    reads = "images" if name in WITH_A_PASS and name not in _ON_THE_HEAD else "hidden"
    return type(name, (_OfLibrary,), {"theirs": theirs, "reads": reads})
