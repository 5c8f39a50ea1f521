"""Learned confidence (DeVries and Taylor, 2018)."""

from torch import Tensor
from torch.nn.functional import logsigmoid

from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.stepping import ascent_direction
from oodrepro.measurements import Scores
from oodrepro.training.confidence import ConfidenceClassifier


class LearnedConfidence(Detector):
    """score = log c(x'), where x' is x after one sign step that raises c."""

    def __init__(self, probe: Probe, step: float) -> None:
        self.probe = probe
        self.step = step

    def _logit(self, images: Tensor) -> Tensor:
        model = self.probe.model
        assert isinstance(model, ConfidenceClassifier)
        return model.confidence_logit(model.embed(images))

    def _stepped(self, images: Tensor) -> Tensor:
        return self._logit(images + self.step * ascent_direction(self._logit, images))

    def score(self, images: Tensor) -> Scores:
        logits = self.probe.store.get(
            images,
            ("confidence", self.step),
            lambda: map_batches(self._stepped, self.probe.device, images),
        )
        return as_scores(logsigmoid(logits.double()))
