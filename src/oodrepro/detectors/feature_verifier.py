"""Our own verifier: is this image likely in feature space, given the predicted label?"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from oodrepro.compute.runtime import as_input, joined
from oodrepro.config.feature_verifier import POWER, WEIGHTS
from oodrepro.detectors.base import TensorDetector, as_scores
from oodrepro.detectors.calibration import LowerTail
from oodrepro.detectors.class_density import ClassDensity
from oodrepro.detectors.probe import Probe, Reader, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.detectors.summaries import log_odds, spectrum, stage_summary
from oodrepro.detectors.verification import Explanation, Verification
from oodrepro.measurements import Scores
from oodrepro.training.encoders import Encoders
from oodrepro.training.objective import Examples

_IMAGES_FOR_A_DENSITY = 20_000
# These are judged by the label's odds, and the other kinds by their density in its class.
_OF_LOGITS = ("label", "stability")
# The columns of the classifier's pass that a kind of evidence reads.
_SHARED = {"activations": ["activations"], "stability": ["logits"]}


class FeatureVerifier(Verification, TensorDetector):
    """score = the log of a weighted power mean of shares, one for each kind of evidence

    A share is that of the held-out images on which the evidence is weaker still.
    """

    densities: Learned[dict[str, ClassDensity]]
    tails: Learned[dict[str, LowerTail]]
    # Kept with the rest, since p-values hold only for the mean that they were calibrated on.
    weights: Learned[dict[str, float]]
    power: Learned[float]

    def __init__(self, probe: Probe, network: Encoders, evidence: Sequence[str]) -> None:
        super().__init__(probe)
        self.network = network
        self.evidence = evidence

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        return {"activations": stage_summary} if "activations" in settings["evidence"] else {}

    def _second_view(self, images: Tensor) -> Tensor:
        if self.network.spec.recipe.flip:
            return as_input(images.flip(3))
        return as_input(pad(images, (1, 0, 1, 0), mode="replicate")[:, :, :-1, :-1])

    def _observe(self, kind: str, batch: Tensors) -> Tensor:
        """Logits are averaged over the image and a second view of it."""
        encoders, device = self.network, self.network.device
        if kind == "activations":
            return batch.of_stages(kind, stage_summary).to(device)
        images = batch.images(device)
        if kind == "spectrum":
            return spectrum(images)
        if kind == "features":
            return stage_summary(encoders.plain.feature_maps(images))
        other = self._second_view(images)
        if kind == "stability":
            each = [batch.logits.to(device), self.probe.model(other)]
        else:
            each = [net(x) for net in (encoders.plain, encoders.robust) for x in (images, other)]
        return torch.stack(each).sum(0) / 2

    def _strength(self, kind: str, batch: Tensors) -> Tensor:
        judge = log_odds if kind in _OF_LOGITS else self.densities[kind].closeness
        observed = self._observe(kind, batch)
        return judge(observed, batch.labels.to(observed.device)).double().cpu()

    def _of_set(
        self, function: Callable[[str, Tensors], Tensor], kind: str, images: Tensor, **known: Tensor
    ) -> Tensor:
        known |= self.probe.shared(images, *_SHARED.get(kind, ()))
        batches = Tensors(self.probe, images, known).each(
            partial(function, kind), self.network.device
        )
        return joined(batch.cpu() for batch in batches)

    def _label_logits(self, images: Tensor) -> Tensor:
        compute = partial(self._of_set, self._observe, "label", images)
        return self.probe.store.get(images, (self.network, "label"), compute)

    def _stored_strength(self, kind: str, pairs: Examples) -> Tensor:
        """Verifiers of the same encoders share it."""
        images, labels = pairs
        if kind == "label":
            return log_odds(self._label_logits(images), labels).double()
        key = kind, self.network, self.densities.get(kind), labels.numpy().tobytes()
        compute = partial(self._of_set, self._strength, kind, images, labels=labels)
        return self.probe.store.get(images, key, compute)

    def _stored(self, pairs: Examples) -> Tensors:
        known = {f"{kind} strength": self._stored_strength(kind, pairs) for kind in self.evidence}
        return Tensors(self.probe, pairs.images, known)

    def _density(self, kind: str, train: Examples) -> ClassDensity:
        images, labels = (tensor[:_IMAGES_FOR_A_DENSITY] for tensor in train)
        features = self._of_set(self._observe, kind, images)
        return ClassDensity.fitted(features, labels, self.network.classes)

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.weights, self.power = {kind: WEIGHTS[kind] for kind in self.evidence}, POWER
        self.densities = {
            kind: self.probe.store.get(
                train.images, (self.network, kind), partial(self._density, kind, train)
            )
            for kind in self.evidence
            if kind not in _OF_LOGITS
        }
        pairs = Examples(held_out.images, self.probe.answers_to(held_out))
        # The second half stays fresh, to calibrate it.
        half = len(held_out.images) // 2
        self.tails = {k: LowerTail(self._stored_strength(k, pairs)[:half]) for k in self.evidence}
        return self

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        return self._label_logits(images).argmax(1)

    def _terms(self, tensors: Tensors) -> Tensor:
        """The log of each kind's term of the mean, as kinds x images."""
        total, terms = sum(self.weights[kind] for kind in self.evidence), []
        for kind in self.evidence:
            strength = tensors.get(f"{kind} strength", partial(self._strength, kind, tensors))
            log_share = self.tails[kind].log_share(strength)
            terms.append(math.log(self.weights[kind] / total) + self.power * log_share)
        return torch.stack(terms)

    def formula(self, tensors: Tensors) -> Tensor:
        return self._terms(tensors).logsumexp(0) / self.power

    def verify(self, pairs: Examples) -> Scores:
        return as_scores(self.formula(self._stored(pairs)))

    def explain(self, pairs: Examples) -> Explanation:
        reasons = [self.evidence[index] for index in self._terms(self._stored(pairs)).argmax(0)]
        return Explanation(self.verify(pairs), reasons)
