"""Which training images fit a detector, and which calibrate it. No scene is on both sides."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np
import torch

from oodrepro.config.specs import MethodSpec
from oodrepro.data.splits import Indices, train_and_held_out
from oodrepro.detectors.base import Detector
from oodrepro.detectors.encoded import evenly_chosen, places_in_class
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.guard.calibration import Fresh
from oodrepro.guard.good_images import Good
from oodrepro.guard.own_detector import Choice
from oodrepro.guard.related import one_of_each
from oodrepro.guard.sizing import IMAGES, held_out_of
from oodrepro.methods.own import learns_from_validation

_MOST_TUNING_IMAGES = 200
_MOST_CROSS_FITTED = 2500
_FOLDS = 10


class Split(NamedTuple):
    # The first image of each scene comes before all others.
    fitting: Indices
    # One image of each scene, like the next. They tune the detector, or shape it further.
    shaping: Indices
    # None for a detector that is cheap to fit, which is cross-fitted.
    calibrating: Indices | None

    def calibration_count(self) -> int:
        """At most."""
        return len(self.fitting if self.calibrating is None else self.calibrating)


def _is_shaped(choice: Choice, spec: MethodSpec) -> bool:
    learns = learns_from_validation(spec) or choice.record.learns_from_held_out
    return bool(choice.is_tuned or learns)


def holds_out(choice: Choice, spec: MethodSpec) -> bool:
    return bool(_is_shaped(choice, spec) or spec.verifier or choice.address)


def split(choice: Choice, spec: MethodSpec, scenes: Indices) -> Split:
    firsts, shapes = one_of_each(scenes), _is_shaped(choice, spec)
    count = held_out_of(len(firsts)) if holds_out(choice, spec) else 0
    fitting, held = (firsts[rows] for rows in train_and_held_out(IMAGES, len(firsts), count, None))
    fitting = np.append(fitting, np.setdiff1d(np.flatnonzero(np.isin(scenes, fitting)), firsts))
    if not count:
        return Split(fitting, held, None)
    # A detector with a network of its own divides the held-out images itself.
    spent = count // 2 if spec.verifier else min(count // 2, _MOST_TUNING_IMAGES)
    return Split(
        fitting, held[:spent] if shapes and not spec.verifier else held, held[spent * shapes :]
    )


def cross_fitted(
    detector: Detector, good: Good, scenes: Indices, fitting: Indices
) -> Iterator[Fresh]:
    """Each tenth of every class's scenes, with a twin of the detector that was fitted without."""
    firsts = fitting[scenes[fitting] == fitting]
    labels, folds = torch.from_numpy(good.labels[firsts]), np.empty_like(scenes)
    folds[firsts] = places_in_class(labels).numpy() % _FOLDS
    folds, chosen = folds[scenes], firsts[evenly_chosen(labels, _MOST_CROSS_FITTED).numpy()]
    for fold in np.unique(folds[chosen]):
        known = good.take(fitting[folds[fitting] != fold])
        new = good.take(chosen[folds[chosen] == fold])
        if isinstance(detector, PretrainedVerifier):
            yield Fresh(detector.twin(known.examples), new.examples, new.names)
        else:
            yield Fresh(copy(detector).fit(known.examples, new.examples), new.examples, new.names)
