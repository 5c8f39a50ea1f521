"""DVN with a verifier whose likelihood needs no bound: Glow or PixelCNN."""

from torch import Tensor

from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.probe import PerImages, Probe
from oodrepro.measurements import Scores
from oodrepro.runtime import map_batches
from oodrepro.training.likelihood import LikelihoodVerifier


class ExactLikelihood(Detector):
    """score = log p(x|y), at the predicted y."""

    def __init__(self, probe: Probe, verifier: LikelihoodVerifier) -> None:
        self.probe = probe
        self.verifier = verifier
        self._memory = PerImages()

    def score(self, images: Tensor) -> Scores:
        def compute() -> Tensor:
            verifier, predicted = self.verifier, self.probe.predict(images)
            return map_batches(verifier.log_probability, verifier.device, images, predicted)

        return as_scores(self._memory.get(images, "scores", compute))
