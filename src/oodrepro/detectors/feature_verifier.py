"""Our own verifier: is this image likely in feature space, given the predicted label?"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.compute.runtime import map_batches
from oodrepro.config.feature_verifier import POWER, WEIGHTS
from oodrepro.detectors.base import as_scores
from oodrepro.detectors.calibration import LowerTail
from oodrepro.detectors.class_density import ClassDensity
from oodrepro.detectors.evidence import KINDS, Witnesses
from oodrepro.detectors.probe import Predictor, Reader
from oodrepro.detectors.state import Learned
from oodrepro.detectors.summaries import log_odds, stage_summary
from oodrepro.detectors.verification import Verification
from oodrepro.measurements import Scores
from oodrepro.training.encoders import Encoders
from oodrepro.training.objective import Examples

_IMAGES_FOR_A_DENSITY = 20_000


class FeatureVerifier(Verification):
    """score = the log of a weighted power mean of shares, one for each kind of evidence

    A share is that of the held-out images on which the evidence is weaker still.
    """

    learns_from_held_out = lives_on_classes = True
    caveat = (
        "rejects good images with faint noise, and most JPEG copies, unless it was fitted on "
        "such. pretrained_verifier_blackbox tolerates both."
    )
    densities: Learned[dict[str, ClassDensity]]
    tails: Learned[dict[str, LowerTail]]
    # Kept with the rest, since p-values hold only for the mean that they were calibrated on.
    weights: Learned[dict[str, float]]
    power: Learned[float]

    def __init__(self, probe: Predictor, network: Encoders, evidence: Sequence[str]) -> None:
        super().__init__(probe)
        self.network = network
        self.evidence = evidence

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        return {"activations": stage_summary} if "activations" in settings["evidence"] else {}

    def _known(self, kind: str, images: Tensor) -> list[Tensor]:
        """What the classifier's shared pass holds of this evidence, if anything."""
        found = self.probe.shared(images, name) if (name := KINDS[kind].shared_as) else None
        return [] if found is None else [found]

    def _observe(self, kind: str, images: Tensor, *known: Tensor) -> Tensor:
        return KINDS[kind].observe(Witnesses(self.network, self.probe, *known), images)

    def _strength(self, kind: str, images: Tensor, labels: Tensor, *known: Tensor) -> Tensor:
        judge = log_odds if KINDS[kind].gives_logits else self.densities[kind].closeness
        return judge(self._observe(kind, images, *known), labels).double()

    def _label_logits(self, images: Tensor) -> Tensor:
        compute = partial(map_batches, partial(self._observe, "label"), self.network.device, images)
        return self.probe.memory.get(images, (self.network, "label"), compute)

    def _strengths(self, pairs: Examples) -> dict[str, Tensor]:
        """Remembered with the probe, so that verifiers of the same encoders share them."""

        def compute(kind: str) -> Tensor:
            if kind == "label":
                return log_odds(self._label_logits(pairs.images), pairs.targets).double()
            known = self._known(kind, pairs.images)
            return map_batches(partial(self._strength, kind), self.network.device, *pairs, *known)

        labels = pairs.targets.numpy().tobytes()
        keys = {k: (k, self.network, self.densities.get(k), labels) for k in self.evidence}
        return {
            kind: self.probe.memory.get(pairs.images, key, partial(compute, kind))
            for kind, key in keys.items()
        }

    def _density(self, kind: str, train: Examples) -> ClassDensity:
        images, labels = (tensor[:_IMAGES_FOR_A_DENSITY] for tensor in train)
        known = self._known(kind, images)
        features = map_batches(partial(self._observe, kind), self.network.device, images, *known)
        return ClassDensity.fitted(features, labels, self.network.classes)

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.weights, self.power = {kind: WEIGHTS[kind] for kind in self.evidence}, POWER
        self.densities = {
            kind: self.probe.memory.get(
                train.images, (self.network, kind), partial(self._density, kind, train)
            )
            for kind in self.evidence
            if not KINDS[kind].gives_logits
        }
        strengths = self._strengths(Examples(held_out.images, self.predict(held_out.images)))
        half = len(held_out.images) // 2
        self.tails = {kind: LowerTail(values[:half]) for kind, values in strengths.items()}
        return self

    def reference_scores(self, held_out: Tensor) -> Scores:
        """The first half gave the shares, so only the second is fresh."""
        return self.score(held_out)[len(held_out) // 2 :]

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        return self._label_logits(images).argmax(1)

    def _terms(self, strengths: Mapping[str, Tensor]) -> Tensor:
        """The log of each kind's term of the mean, as kinds x images."""
        weights, total = self.weights, sum(self.weights[kind] for kind in strengths)
        return torch.stack(
            [
                math.log(weights[kind] / total) + self.power * self.tails[kind].log_share(values)
                for kind, values in strengths.items()
            ]
        )

    def _combined(self, strengths: Mapping[str, Tensor]) -> Tensor:
        return self._terms(strengths).logsumexp(0) / self.power

    def differentiable_score(self, images: Tensor, labels: Tensor) -> Tensor:
        return self._combined({k: self._strength(k, images, labels) for k in self.evidence})

    def verify(self, pairs: Examples) -> Scores:
        return as_scores(self._combined(self._strengths(pairs)))

    def reasons(self, pairs: Examples) -> list[str]:
        return [self.evidence[index] for index in self._terms(self._strengths(pairs)).argmax(0)]

    def rejection_details(self, negatives: Tensor, rejected: NDArray[np.bool_]) -> dict[str, Any]:
        reasons = np.array(self.reasons(Examples(negatives, self.predict(negatives))))
        by = {kind: 100 * float(np.mean(rejected & (reasons == kind))) for kind in self.evidence}
        return {"negatives_rejected_by": by}
