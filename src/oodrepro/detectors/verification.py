"""What verifiers share: score the image under the predicted label, then threshold it."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.detectors.base import Detector, threshold_keeping
from oodrepro.detectors.calibration import conformal_p_values
from oodrepro.detectors.probe import PerImages
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples


class Predictor(Protocol):
    """All that a verifier needs of the model under test."""

    @property
    def memory(self) -> PerImages: ...

    def predict(self, images: Tensor) -> Tensor: ...


class Verification(Detector):
    def __init__(self, probe: Predictor, keep: float) -> None:
        self.probe = probe
        self.keep = keep
        self._memory = PerImages()

    @abstractmethod
    def verify(self, pairs: Examples) -> Scores:
        """The scores under predictions that are given. For DVN, log p(x|y) or a bound on it."""

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self._calibrate(self.score(held_out.images))
        return self

    def _calibrate(self, reference: Scores) -> None:
        self.reference = reference
        self.threshold = threshold_keeping(reference, self.keep)

    def p_values(self, scores: Scores) -> Scores:
        return conformal_p_values(self.reference, scores)

    def state(self) -> dict[str, Tensor]:
        """All that `fit` has learned."""
        return {"reference": torch.from_numpy(self.reference)}

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        self._calibrate(state["reference"].numpy())
        return self

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        labels = torch.arange(classes)[:, None].expand(-1, len(images))
        return torch.from_numpy(np.argmax([self.verify(Examples(images, y)) for y in labels], 0))

    def reasons(self, pairs: Examples) -> list[str]:
        """The kind of evidence that lowers each score the most."""
        return ["likelihood"] * len(pairs.images)

    def score(self, images: Tensor) -> Scores:
        return self._memory.get(
            images, "scores", lambda: self.verify(Examples(images, self.probe.predict(images)))
        )

    def accepts(self, images: Tensor) -> NDArray[np.bool_]:
        """Eq. 5."""
        return self.score(images) >= self.threshold

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {
            "threshold": self.threshold,
            "clean_accepted": 100 * float(self.accepts(clean).mean()),
            "negatives_accepted": 100 * float(self.accepts(negatives).mean()),
        }
