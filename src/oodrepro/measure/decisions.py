"""What the benchmark records of a method that decides, as well as scores."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.detectors.base import Detector, threshold_keeping
from oodrepro.detectors.calibration import conformal, level, threshold_rank
from oodrepro.detectors.dvn import Dvn, ExactLikelihood
from oodrepro.detectors.feature_verifier import FeatureVerifier
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A detector of the benchmark with one threshold. It accepts at least `keep` of good images."""

    detector: Detector
    keep: float
    reference: Scores

    @classmethod
    def on(cls, held_out: Tensor, detector: Detector, keep: float) -> Self:
        """The detector must be fitted and tuned already."""
        # The feature verifier has learned from the first half.
        spent = len(held_out) // 2 if isinstance(detector, FeatureVerifier) else 0
        return cls(detector, keep, detector.score(held_out)[spent:])

    def accepts(self, scores: Scores) -> NDArray[np.bool_]:
        return conformal(self.reference, scores) > level(self.keep)

    @property
    def threshold(self) -> float:
        """The lowest score that is accepted. Too few references reject nothing."""
        rank = threshold_rank(self.keep, len(self.reference))
        return float(np.sort(self.reference)[rank - 1]) if rank else -math.inf

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        detector, threshold = self.detector, self.threshold
        if isinstance(detector, Dvn | ExactLikelihood):
            # Its Eq. 5 is under test. That is our threshold, or the next reference score above it.
            threshold = threshold_keeping(self.reference, self.keep)
        kept, let_in = (detector.score(images) >= threshold for images in (clean, negatives))
        found: dict[str, Any] = {
            "threshold": threshold,
            "clean_accepted": 100 * float(kept.mean()),
            "negatives_accepted": 100 * float(let_in.mean()),
        }
        if isinstance(detector, FeatureVerifier):
            pairs = Examples(negatives, detector.probe.predict(negatives))
            reasons = np.array(detector.explain(pairs).reasons)
            found["negatives_rejected_by"] = {
                kind: 100 * float(np.mean(~let_in & (reasons == kind)))
                for kind in detector.evidence
            }
        return found
