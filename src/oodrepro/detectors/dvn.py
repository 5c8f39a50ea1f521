"""Deep Verifier Networks (Che et al., 2021)."""

from typing import Any, Protocol, Self

from torch import Tensor

from oodrepro.detectors.base import Detector, as_scores, threshold_keeping
from oodrepro.detectors.probe import PerImages
from oodrepro.measurements import Scores
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.objective import Examples


class Predictor(Protocol):
    """All that a verifier needs of the model under test."""

    def predict(self, images: Tensor) -> Tensor: ...


class Dvn(Detector):
    """score = the importance-weighted bound on log p(x|y), at the predicted y (Eq. 4)."""

    def __init__(
        self, probe: Predictor, verifier: DeepVerifier, samples: int, prior: str, keep: float
    ) -> None:
        self.probe = probe
        self.verifier = verifier
        self.samples = samples
        self.prior = prior
        self.keep = keep
        self._memory = PerImages()

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.threshold = threshold_keeping(self.score(held_out.images), self.keep)
        return self

    def verify(self, pairs: Examples) -> Scores:
        """Score images under predictions that are given."""
        aggregate = self.prior == "aggregate"
        encoded = self.verifier.encode(pairs)
        return as_scores(self.verifier.bound(encoded, self.samples, aggregate_prior=aggregate))

    def score(self, images: Tensor) -> Scores:
        return self._memory.get(
            images, "scores", lambda: self.verify(Examples(images, self.probe.predict(images)))
        )

    def accepts(self, images: Tensor) -> Any:
        """Eq. 5."""
        return self.score(images) >= self.threshold

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "clean_accepted": 100 * float(self.accepts(clean).mean()),
            "negatives_accepted": 100 * float(self.accepts(negatives).mean()),
        }
