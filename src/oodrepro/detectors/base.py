"""The contract of every detector."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.config.specs import MethodSpec
from oodrepro.detectors.probe import Probe, Reader, Tensors
from oodrepro.detectors.state import flattened, learned_attributes, rebuilt
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# These are recorded with a method, but choose its class or network, calibrate it or size its tests.
_NOT_KEYWORDS = ("protocol", "keep", "tested", "changed", "encoder")


class Detector(ABC):
    """Scores images by how in-distribution they are. Most detectors extend `TensorDetector`.

    Images are N x 3 x H x W, as floats in [0, 1] or as bytes. A subclass takes its method's
    settings as further keywords, and only stores them. Whatever it learns is declared as in
    `means: Learned[Tensor]`, which is all that saving it takes.

    Args:
        probe: The classifier under test.

    Example:
        >>> detector = NearestNeighbours(Probe(model), neighbours=50).fit(train, held_out)
        >>> scores = detector.score(images)
    """

    def __init__(self, probe: Probe) -> None:
        self.probe = probe

    def fit(self, train: Examples, held_out: Examples) -> Self:
        """Learn from in-distribution images, and return itself. No network saw `held_out`."""
        return self

    @abstractmethod
    def score(self, images: Tensor) -> Scores:
        """Return one float64 for each image, whatever its batch. Larger is more in-distribution."""

    def state(self) -> dict[str, Tensor]:
        """Return all that it has learned, as named tensors."""
        parts = (flattened(name, getattr(self, name)) for name in learned_attributes(type(self)))
        return {name: tensor for part in parts for name, tensor in part.items()}

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        """Take the `state` of a detector of the same settings, in place of learning."""
        for name, kind in learned_attributes(type(self)).items():
            setattr(self, name, rebuilt(name, kind, state))
        return self


class TensorDetector(Detector):
    """A detector whose score is one `formula` of named tensors.

    The benchmark, the guard, the export and the adaptive attack all call that formula.

    Example:
        >>> class Margin(TensorDetector):
        ...     def formula(self, tensors: Tensors) -> Tensor:
        ...         first, second = tensors.logits.topk(2).values.unbind(1)
        ...         return first - second
    """

    @abstractmethod
    def formula(self, tensors: Tensors) -> Tensor:
        """Return a score for each row of the `tensors`, in operations that torch can export."""

    @torch.no_grad()
    def score(self, images: Tensor) -> Scores:
        return as_scores(self.formula(self.probe.tensors(images)))


class BatchDependent:
    """Marks the two protocols under test that score an image by the others of its set."""


@runtime_checkable
class ReadsStages(Protocol):
    """A detector that wants more of the stages than their means."""

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]: ...


def build_detector(spec: MethodSpec, probe: Probe, network: nn.Module | None = None) -> Detector:
    """A pretrained encoder that is not given as `network` is loaded beside the classifier."""
    if spec.encoder and network is None:
        network = load_encoder(spec.encoder, probe.device)
    keywords = {key: value for key, value in spec.settings.items() if key not in _NOT_KEYWORDS}
    if network is not None:
        keywords["network"] = network
    detector: Detector = resolve_name(spec.detector)(probe, **keywords)
    return detector


def readers_of(methods: Iterable[MethodSpec]) -> dict[str, Reader]:
    """What these methods want of a model's stages, so that one pass can serve them all."""
    readers: dict[str, Reader] = {}
    for spec in methods:
        if issubclass(kind := resolve_name(spec.detector), ReadsStages):
            readers |= kind.stage_readers(spec.settings)
    return readers


def as_scores(values: Tensor) -> Scores:
    return values.double().cpu().numpy()


def threshold_keeping(scores: Scores, share: float) -> float:
    """The largest threshold with at least `share` of the scores at or above it."""
    kept = int(np.ceil(round(share * len(scores), 9)))
    return float(np.sort(scores)[-kept])
