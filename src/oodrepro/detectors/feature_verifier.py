"""Our own verifier: is this image likely in feature space, given the predicted label?"""

from collections.abc import Sequence
from typing import Any, Self

from torch import Tensor

from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.calibration import LowerTail, conformal_p_values
from oodrepro.detectors.probe import Probe
from oodrepro.measurements import Scores
from oodrepro.runtime import map_batches
from oodrepro.training.encoders import Encoders
from oodrepro.training.objective import Examples


class FeatureVerifier(Detector):
    def __init__(
        self, probe: Probe, verifier: Encoders, keep: float, evidence: Sequence[str]
    ) -> None:
        self.probe = probe
        self.verifier = verifier
        self.keep = keep
        self.evidence = evidence

    def _support(self, images: Tensor, labels: Tensor) -> Tensor:
        logits = self.verifier.plain(images) + self.verifier.robust(images)
        support: Tensor = logits.double().gather(1, labels[:, None])[:, 0]
        return support

    def fit(self, train: Examples, held_out: Examples) -> Self:
        first, second = held_out.images.chunk(2)
        support = map_batches(self._support, self.probe.device, first, self.probe.predict(first))
        self.tail = LowerTail(support.to(self.probe.device))
        self.reference = self.score(second)
        return self

    def differentiable_score(self, images: Tensor, labels: Tensor) -> Tensor:
        return self.tail.log_share(self._support(images, labels))

    def score(self, images: Tensor) -> Scores:
        labels = self.probe.predict(images)
        return as_scores(map_batches(self.differentiable_score, self.probe.device, images, labels))

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {
            f"{name}_accepted": 100
            * float((conformal_p_values(self.reference, self.score(x)) > 1 - self.keep).mean())
            for name, x in (("clean", clean), ("negatives", negatives))
        }
