"""Deep Verifier Networks (Che et al., 2021).

Eqs. 1, 2, 6-8    the loss                  training/dvn.py, with networks/vae.py
Eqs. 3, 4         the critic, the score     training/dvn_terms.py
Eq. 5             the threshold             measure/decisions.py
"""

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import as_scores
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.verification import Verification
from oodrepro.measurements import Scores
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.likelihood import LikelihoodVerifier
from oodrepro.training.objective import Examples


class Dvn(Verification):
    """score = the importance-weighted bound on log p(x|y), at the predicted y (Eq. 4)."""

    def __init__(self, probe: Probe, network: DeepVerifier, samples: int, prior: str) -> None:
        super().__init__(probe)
        self.network = network
        self.samples = samples
        self.prior = prior

    def verify(self, pairs: Examples) -> Scores:
        """The readings of one verifier share it."""

        def bound() -> Scores:
            encoded, aggregate = self.network.encode(pairs), self.prior == "aggregate"
            return as_scores(self.network.bound(encoded, self.samples, aggregate_prior=aggregate))

        key = self.network, self.samples, self.prior, pairs.targets.numpy().tobytes()
        return self.probe.store.get(pairs.images, key, bound)


class ExactLikelihood(Verification):
    """score = log p(x|y) at the predicted y, from Glow or PixelCNN, which need no bound."""

    def __init__(self, probe: Probe, network: LikelihoodVerifier) -> None:
        super().__init__(probe)
        self.network = network

    def verify(self, pairs: Examples) -> Scores:
        return as_scores(map_batches(self.network.log_probability, self.network.device, *pairs))
