"""How the baselines choose a setting on their validation images."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable
from weakref import ref

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from oodrepro.detectors.base import Detector, TensorDetector, as_scores, threshold_keeping
from oodrepro.detectors.probe import Probe, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.measurements import Scores

# A handful of features and hundreds of images need the penalty only to keep a perfect
# separation finite.
_INVERSE_PENALTY = 100


@runtime_checkable
class Tunable(Protocol):
    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        """Choose settings anew, on validation images. `positives` holds one or more sets."""


def _is_positive(positives: Scores, negatives: Scores) -> Any:
    return np.arange(len(positives) + len(negatives)) < len(positives)


class Merit(NamedTuple):
    tnr: float
    auroc: float


def merit(positives: Scores, negatives: Scores) -> Merit:
    """TNR at 95% TPR, with AUROC to break its many ties."""
    rejected = float(np.mean(negatives < threshold_keeping(positives, 0.95)))
    scores = np.concatenate([positives, negatives])
    return Merit(rejected, roc_auc_score(_is_positive(positives, negatives), scores))


@dataclass(frozen=True, eq=False)
class Regression:
    centre: Scores
    scale: Scores
    coefficients: Scores
    intercept: Scores

    def of_tensor(self, features: Tensor) -> Tensor:
        centre, scale, coefficients, intercept = map(torch.from_numpy, vars(self).values())
        return ((features - centre) / scale @ coefficients.T + intercept)[:, 0]

    def log_odds(self, features: Scores) -> Scores:
        return self.of_tensor(torch.from_numpy(features)).numpy()


class RegressionDetector(Detector):
    """A logistic regression over a few features that depend on one setting.

    As in Lee et al. (2018), half of the validation images fit the regression, and the other half
    choose the setting.
    """

    setting_name: str
    setting: Learned[float]
    regression: Learned[Regression]

    def __init__(self, probe: Probe, candidates: Sequence[float]) -> None:
        self.probe = probe
        self.candidates = candidates

    @abstractmethod
    def features(self, images: Tensor, setting: float) -> Tensor:
        """Images x features."""

    def _features(self, images: Tensor, setting: float) -> Scores:
        store, key = self.probe.store, (ref(self), setting)
        return store.get(images, key, lambda: as_scores(self.features(images, setting)))

    def _halves(self, sets: Sequence[Tensor], setting: float) -> list[Scores]:
        halves = [np.array_split(self._features(images, setting), 2) for images in sets]
        return [np.concatenate(half) for half in zip(*halves, strict=True)]

    def regress(self, features: Scores, is_positive: Any) -> Regression:
        scaler, found = StandardScaler(), LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000)
        found.fit(scaler.fit_transform(features), is_positive)
        return Regression(scaler.mean_, scaler.scale_, found.coef_, found.intercept_)

    def rank(self, found: Merit, on_an_attack: bool) -> tuple[float, ...]:
        """What decides between settings. The first of equals wins."""
        return found

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        trials = []
        for setting in self.candidates:
            fit_in, choose_in = self._halves(positives, setting)
            fit_out, choose_out = self._halves([negatives], setting)
            regression = self.regress(
                np.concatenate([fit_in, fit_out]), _is_positive(fit_in, fit_out)
            )
            decide = regression.log_odds
            found = self.rank(merit(decide(choose_in), decide(choose_out)), len(positives) > 1)
            trials.append((found, setting, regression))
        _, self.setting, self.regression = max(trials, key=lambda trial: trial[0])
        return self

    def score(self, images: Tensor) -> Scores:
        return self.regression.log_odds(self._features(images, self.setting))

    def details(self, clean: Tensor, negatives: Tensor) -> dict[str, Any]:
        return {self.setting_name: self.setting}


class TensorRegression(RegressionDetector, TensorDetector):
    """One whose features need only the model's pass."""

    @abstractmethod
    def features_of(self, tensors: Tensors, setting: float) -> Tensor: ...

    def features(self, images: Tensor, setting: float) -> Tensor:
        return self.features_of(self.probe.tensors(images), setting)

    def formula(self, tensors: Tensors) -> Tensor:
        return self.regression.of_tensor(self.features_of(tensors, self.setting))
