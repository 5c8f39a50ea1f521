"""The contract of every detector.

Images are N x 3 x H x W, as floats in [0, 1] or as bytes. A larger score means more
in-distribution, and an image's score does not depend on the others in its batch. A constructor
takes the classifier's `Probe` and the method's settings as keywords, and only stores them.
Whatever `fit` and `tune` set is declared as `Learned`, which is all that saving it takes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.config.specs import MethodSpec, resolve
from oodrepro.core.errors import UserError
from oodrepro.detectors.probe import Columns, Outputs, Predictor, Probe, Reader
from oodrepro.detectors.state import flattened, learned_attributes, rebuilt
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# These are recorded with a method, but choose its class or network, calibrate it or size its tests.
_NOT_KEYWORDS = ("protocol", "keep", "tested", "changed", "encoder")


# How many of its training images a detector that keeps them shows beside a verdict.
NEAREST = 3


class Explanation(NamedTuple):
    """Of each image, under the label that it was given."""

    scores: Scores
    # The evidence that speaks most against it. Empty if the method has only one kind.
    reasons: list[str]
    # False where the score says nothing of that label.
    judged: NDArray[np.bool_]
    # The class that fits best, and the places among `exemplars` of the nearest training images.
    looks_like: Tensor | None = None
    nearest: Tensor | None = None


class Exemplars(NamedTuple):
    """The training images whose features a detector keeps."""

    rows: Tensor
    labels: Tensor


class Detector(ABC):
    # Two protocols under test break the contract, and score an image by the others of its set.
    reads_its_batch = False
    # DVN's own threshold is under test, so the benchmark records that one.
    has_own_threshold = False
    # The held-out images that `fit` learns from can no longer calibrate it.
    learns_from_held_out = False
    # For the check that it has learned something: whether it is useless if it cannot tell the
    # classes apart, and what to try then.
    lives_on_classes = False
    mend = "the model"
    # What a user must know before they deploy it.
    caveat = ""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        """What it wants of the stages beyond their means. `Probe.shared` gives it back."""
        return {}

    def fit(self, train: Examples, held_out: Examples) -> Self:
        """Learn from in-distribution data. No network has trained on `held_out`."""
        return self

    def refitted(self, train: Examples, held_out: Examples) -> Self:
        """A twin that knows only these images, and scores on the same scale."""
        return copy(self).fit(train, held_out)

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        """Choose settings anew, on validation images. `positives` holds one or more sets."""
        return self

    @abstractmethod
    def score(self, images: Tensor) -> Scores:
        """One float64 per image."""

    def predict(self, images: Tensor) -> Tensor:
        return self.probe.predict(images)

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        """What it judges images under if they come with no labels."""
        return self.predict(images)

    def explain(self, pairs: Examples) -> Explanation:
        """Unless it can ask about any label, its score speaks only for the model's own."""
        judged = (self.predict(pairs.images) == pairs.targets).numpy()
        return Explanation(self.score(pairs.images), ["" if j else "label" for j in judged], judged)

    def fit_of_labels(self, pairs: Examples) -> Scores:
        """Higher where it finds an image's label likelier."""
        return as_scores(self.predict(pairs.images) == pairs.targets)

    def exemplars(self) -> Exemplars | None:
        return None

    def reference_scores(self, held_out: Tensor) -> Scores:
        """What p-values are measured against."""
        return self.score(held_out)

    def differentiable_score(self, images: Tensor, labels: Tensor) -> Tensor:
        """The score of one batch on the device, for an attack to follow."""
        raise UserError(f"{type(self).__name__} gives an adaptive attack no gradient to follow.")

    def exported(self, batch: Tensor, found: Columns, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The labels that it judges under, and the scores, in operations that torch can export.

        `found` is the model's pass, if it reads one. A label of -1 asks for its own.
        """
        raise NotImplementedError

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        """What to record beside the scores of these images, as JSON values."""
        return {}

    def rejection_details(self, negatives: Tensor, rejected: NDArray[np.bool_]) -> dict[str, Any]:
        return {}

    def learned(self) -> dict[str, Any]:
        """The name and the type of each attribute of the state."""
        return learned_attributes(type(self))

    def state(self) -> dict[str, Tensor]:
        parts = (flattened(name, getattr(self, name)) for name in self.learned())
        return {name: tensor for part in parts for name, tensor in part.items()}

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        """Takes the place of `fit` and `tune` in a new detector of the same settings."""
        for name, kind in self.learned().items():
            setattr(self, name, rebuilt(name, kind, state))
        return self


class OutputDetector(Detector):
    """Its score needs only the logits and the stages' means."""

    @abstractmethod
    def of_outputs(self, outputs: Outputs) -> Tensor: ...

    def score(self, images: Tensor) -> Scores:
        return as_scores(self.of_outputs(self.probe.outputs(images)))

    def exported(self, batch: Tensor, found: Columns, labels: Tensor) -> tuple[Tensor, Tensor]:
        return labels, self.of_outputs(Outputs.of(found))


def build_detector(
    spec: MethodSpec, probe: Predictor, network: nn.Module | None = None
) -> Detector:
    """A pretrained encoder that is not given as `network` is loaded beside the classifier."""
    if spec.encoder and network is None:
        network = load_encoder(spec.encoder, probe.device)
    keywords = {key: value for key, value in spec.settings.items() if key not in _NOT_KEYWORDS}
    if network is not None:
        keywords["network"] = network
    detector: Detector = resolve(spec.detector)(probe, **keywords)
    return detector


def readers_of(methods: Iterable[MethodSpec]) -> dict[str, Reader]:
    """What these methods want of a model's stages."""
    wanted = (resolve(spec.detector).stage_readers(spec.settings) for spec in methods)
    return {name: reader for each in wanted for name, reader in each.items()}


def as_scores(values: Tensor) -> Scores:
    return values.double().cpu().numpy()


def threshold_keeping(scores: Scores, share: float) -> float:
    """The largest threshold with at least `share` of the scores at or above it."""
    kept = int(np.ceil(round(share * len(scores), 9)))
    return float(np.sort(scores)[-kept])
