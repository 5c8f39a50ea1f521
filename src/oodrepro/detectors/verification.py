"""How well an image fits a label. Only a `Verification` can be asked about any label."""

from abc import abstractmethod
from typing import NamedTuple
from weakref import ref

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.detectors.base import Detector, as_scores
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples


class Explanation(NamedTuple):
    """Of each image, under the label that it was given."""

    scores: Scores
    # The evidence that speaks most against it. Empty if the method has only one kind.
    reasons: list[str]
    # False where the score says nothing of that label.
    judged: NDArray[np.bool_] | bool = True
    # The class that fits best, and the nearest of the training images that the detector keeps.
    looks_like: Tensor | None = None
    nearest: Tensor | None = None


class Verification(Detector):
    """A detector that asks a network of its own, and scores an image under the predicted label."""

    @abstractmethod
    def verify(self, pairs: Examples) -> Scores:
        """Return the scores under labels that are given. For DVN, log p(x|y) or a bound on it."""

    def explain(self, pairs: Examples) -> Explanation:
        return Explanation(self.verify(pairs), ["likelihood"] * len(pairs.images))

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        """Return the labels that it judges images under if they come with none."""
        labels = torch.arange(classes)[:, None].expand(-1, len(images))
        return torch.from_numpy(np.argmax([self.verify(Examples(images, y)) for y in labels], 0))

    def score(self, images: Tensor) -> Scores:
        def compute() -> Scores:
            return self.verify(Examples(images, self.probe.predict(images)))

        return self.probe.store.get(images, ref(self), compute)


def explain(detector: Detector, pairs: Examples) -> Explanation:
    """The score of any other detector speaks only for the model's own label."""
    if isinstance(detector, Verification):
        return detector.explain(pairs)
    judged = detector.probe.is_correct(pairs).numpy()
    return Explanation(detector.score(pairs.images), ["" if j else "label" for j in judged], judged)


def likeliest_labels(detector: Detector, images: Tensor, classes: int) -> Tensor:
    if isinstance(detector, Verification):
        return detector.likeliest_labels(images, classes)
    return detector.probe.predict(images)


def fit_of_labels(detector: Detector, pairs: Examples) -> Scores:
    """Higher where it finds an image's label likelier."""
    if isinstance(detector, Verification):
        return detector.verify(pairs)
    return as_scores(detector.probe.is_correct(pairs))
