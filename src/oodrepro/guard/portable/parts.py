"""The steps of a verdict on one image, as modules for torch's exporter."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from oodrepro.compute.runtime import as_input
from oodrepro.detectors.base import TensorDetector
from oodrepro.detectors.calibration import level
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.detectors.probe import Reader, Tensors, one_pass
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.predictions import NO_LABEL
from oodrepro.networks.model import Model


def _as_batch(image: Tensor) -> Tensor:
    return as_input(image.permute(2, 0, 1)[None])


class Labeller(nn.Module):
    """The model's prediction, for a guard that needs no more of it."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        logits: Tensor = self.model(_as_batch(image))[0]
        # A label of no class, which is never accepted.
        return logits.argmax().where(~logits.isnan().any(), len(logits))


class Scorer(nn.Module):
    """A detector that reads `model` judges its prediction, and is given no label."""

    def __init__(
        self,
        detector: TensorDetector,
        classes: int,
        model: Model | None,
        readers: Mapping[str, Reader],
    ) -> None:
        super().__init__()
        self.detector, self.classes, self.readers = detector, classes, readers
        self.model, self.encoder = model, getattr(detector, "network", None)

    def forward(self, image: Tensor, label: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The label, the score, and whether the guard chose that label itself."""
        batch = _as_batch(image)
        found = one_pass(self.model, self.readers, batch) if self.model is not None else {}
        asked = found["logits"].argmax(1) if label is None else label[None]
        labels = asked.clamp(NO_LABEL, self.classes - 1)
        tensors, is_class = Tensors(self.detector.probe, batch, found), asked == labels
        if label is not None and isinstance(self.detector, PretrainedVerifier):
            labels = labels.where(labels >= 0, self.detector.own_labels(tensors))
        scores = self.detector.formula(tensors.under(labels))
        # Quantising turns a NaN into a number.
        sound = [is_class[0], *(column.isfinite().all() for column in found.values())]
        scores = scores.double().where(torch.stack(sound).all(), torch.nan)
        return labels.where(is_class, NO_LABEL)[0], scores[0], (asked == NO_LABEL)[0]


class Judge(nn.Module):
    def __init__(self, calibration: Calibration) -> None:
        super().__init__()
        self.given, self.own = calibration.given, calibration.own or calibration.given

    def forward(self, label: Tensor, score: Tensor, is_own: Tensor) -> tuple[Tensor, Tensor]:
        own, given = (each.p_tensor(score[None], label[None])[0] for each in (self.own, self.given))
        p_value = own.where(is_own, given)
        # A plain number would be exported in single precision.
        return p_value, p_value > p_value.new_tensor(level(self.given.keep))
