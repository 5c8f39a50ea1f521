"""A plain class whose settings are chosen from lists of values, by AUROC on validation images."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from oodrepro.detectors.base import Detector
from oodrepro.detectors.plugin import OwnDetector
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import merit
from oodrepro.measurements import CHOSEN, Scores
from oodrepro.training.objective import Examples


class Search(Detector):
    """Each combination is built and fitted anew. The first serves until it is tuned."""

    def __init__(
        self,
        probe: Probe,
        code: str,
        source: str,
        settings: dict[str, Any],
        search: dict[str, list[Any]],
    ) -> None:
        self.probe, self.code, self.settings = probe, code, settings
        # Sorted, since a file need not keep the order of the names.
        names = sorted(search)
        combinations = product(*(search[name] for name in names))
        self.candidates = [dict(zip(names, values, strict=True)) for values in combinations]
        self.index, self.detector = 0, self._built(0)
        self._tuned_on: Tensor | None = None

    def _built(self, index: int) -> OwnDetector:
        return OwnDetector(self.probe, self.code, "", self.settings | self.candidates[index])

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self._examples, self._tuned_on = (train, held_out), None
        self.detector.fit(train, held_out)
        return self

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        if negatives is self._tuned_on:
            return self
        best, fitted = -1.0, {self.index: self.detector}
        for index in range(len(self.candidates)):
            detector = fitted.pop(index, None) or self._built(index).fit(*self._examples)
            detector.tune(positives, negatives)
            inside = np.concatenate([detector.score(images) for images in positives])
            if (auroc := merit(inside, detector.score(negatives)).auroc) > best:
                best, self.index, self.detector = auroc, index, detector
        self._tuned_on = negatives
        return self

    def score(self, images: Tensor) -> Scores:
        return self.detector.score(images)

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {CHOSEN: self.candidates[self.index]}

    def state(self) -> dict[str, Tensor]:
        own = {f"own.{name}": tensor for name, tensor in self.detector.state().items()}
        return own | {"index": torch.tensor(self.index)}

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        own = {name.removeprefix("own."): t for name, t in state.items() if name != "index"}
        self.index = int(state["index"])
        self.detector = self._built(self.index).restore(own)
        return self
