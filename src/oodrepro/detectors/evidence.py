"""The kinds of evidence that the feature verifier weighs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from oodrepro.compute.runtime import as_input
from oodrepro.detectors.probe import Predictor
from oodrepro.detectors.summaries import spectrum, stage_summary
from oodrepro.networks.model import Model
from oodrepro.training.encoders import Encoders


class Witnesses(NamedTuple):
    """The networks that evidence is taken from."""

    encoders: Encoders
    probe: Predictor
    # The part of the evidence that the classifier's shared pass has found already.
    known: Tensor | None = None

    @property
    def model(self) -> Model:
        return self.probe.model

    def logits(self, networks: Sequence[nn.Module], images: Tensor) -> Tensor:
        """Summed over the networks, and averaged over the image and a second view of it."""
        if self.encoders.spec.recipe.flip:
            other = images.flip(3)
        else:
            other = pad(images, (1, 0, 1, 0), mode="replicate")[:, :, :-1, :-1]
        if self.known is not None:
            return torch.stack([self.known, *(net(as_input(other)) for net in networks)]).sum(0) / 2
        each = [network(view) for network in networks for view in (images, as_input(other))]
        return torch.stack(each).sum(0) / 2


class Evidence(NamedTuple):
    observe: Callable[[Witnesses, Tensor], Tensor]
    # Logits are judged by the label's odds, and features by their density in its class.
    gives_logits: bool = False
    # What `Probe.shared` calls the part of it that need not be found again.
    shared_as: str | None = None


KINDS = {
    "spectrum": Evidence(lambda w, x: spectrum(x)),
    "features": Evidence(lambda w, x: stage_summary(w.encoders.plain.feature_maps(x))),
    "label": Evidence(
        lambda w, x: w.logits([w.encoders.plain, w.encoders.robust], x), gives_logits=True
    ),
    "activations": Evidence(
        lambda w, x: stage_summary(w.model.stages(x)) if w.known is None else w.known,
        shared_as="activations",
    ),
    "stability": Evidence(
        lambda w, x: w.logits([w.model], x), gives_logits=True, shared_as="logits"
    ),
}
