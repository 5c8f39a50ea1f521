"""Deep Verifier Networks (Che et al., 2021)."""

from oodrepro.detectors.base import as_scores
from oodrepro.detectors.verification import Predictor, Verification
from oodrepro.measurements import Scores
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.objective import Examples


class Dvn(Verification):
    """score = the importance-weighted bound on log p(x|y), at the predicted y (Eq. 4)."""

    def __init__(
        self, probe: Predictor, verifier: DeepVerifier, samples: int, prior: str, keep: float
    ) -> None:
        super().__init__(probe, keep)
        self.verifier = verifier
        self.samples = samples
        self.prior = prior

    def verify(self, pairs: Examples) -> Scores:
        encoded, aggregate = self.verifier.encode(pairs), self.prior == "aggregate"
        return as_scores(self.verifier.bound(encoded, self.samples, aggregate_prior=aggregate))
