"""The model that a user hands to `fit`, `verify` or `evaluate`, and what it can serve.

a model                         cannot serve
without a gradient              the attacks, and the baselines that are tuned on them
without a last linear layer     ViM, ReAct and ASH
whose logits cannot be found    those, energy and the maximum logit
that is multi-label             msp, ODIN and KD+PU
outside torch                   any detector that reads more than its outputs
"""

import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from scipy import stats

from oodrepro.adapters.opening import opened
from oodrepro.adapters.own import ModelSource, OwnFunction
from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.detectors.probe import Probe, Reader
from oodrepro.formats import v1
from oodrepro.guard.sizing import model_shape
from oodrepro.measurements import Labels
from oodrepro.methods.method import Method, Need
from oodrepro.methods.records import method_of
from oodrepro.networks.model import Model
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_SIGNIFICANCE, _LEAST_SKILL, _CLEAR_LEAD = 0.05, 0.1, 0.1
_FEWEST_ERRORS = 8


def open_model(
    source: ModelSource,
    classes: Classes,
    size: int | None,
    usual: Shape,
    device: torch.device,
    reading: ModelReading,
) -> TappedModel:
    if len(classes) == 1:
        raise UserError(
            f"There is only the class '{classes.names[0]}', so there is nothing to classify. "
            "The default guard of `fit` takes one class, and needs no model."
        )
    function = OwnFunction(source)
    shape = model_shape(size, function.shape, usual)
    kind = v1.Format1Model if reading.stages_of_format_1 else TappedModel
    return opened(function, shape, classes, reading, kind).to(device)


def _chance(predicted: Labels, labels: Labels) -> float:
    """How often the two would agree if they had nothing to do with each other."""
    classes = 1 + int(max(predicted.max(), labels.max()))
    shares = [np.bincount(each, minlength=classes) / len(each) for each in (predicted, labels)]
    return float(shares[0] @ shares[1])


def _skill(predicted: Labels, labels: Labels) -> float:
    """Cohen's kappa: 1 if they always agree, and 0 if no more often than luck would explain."""
    chance, right = _chance(predicted, labels), int((predicted == labels).sum())
    if stats.binom.sf(right - 1, len(labels), chance) > _SIGNIFICANCE:
        return 0
    return (right / len(labels) - chance) / (1 - chance)


def is_order_open(model: TappedModel, classes: Classes) -> bool:
    """Whether its outputs could follow numbered classes as text."""
    is_settled = model.reading.class_map or model.function.output_names
    is_in_order = model.columns == list(range(len(classes)))
    return not is_settled and is_in_order and sorted(classes.names) != classes.names


def better_order(
    model: TappedModel, classes: Classes, predicted: Labels, labels: Labels
) -> list[str] | None:
    """The classes in the order of the model's outputs, if that is 0, 1, 10, 11, 2 after all."""
    if not is_order_open(model, classes):
        return None
    as_text = sorted(classes.names)
    otherwise = np.array([classes.index(name) for name in as_text])[predicted]
    return as_text if _skill(otherwise, labels) > _skill(predicted, labels) + _CLEAR_LEAD else None


def checked(
    model: TappedModel,
    classes: Classes,
    sample: Examples,
    readers: Mapping[str, Reader] | None = None,
    *,
    may_reorder: bool = True,
) -> tuple[TappedModel, Probe]:
    """A model near chance has usually been given its classes or its pixels in another form."""
    probe, labels = Probe(model, readers), sample.targets.numpy()
    predicted = probe.predict(sample.images).numpy()
    if may_reorder and (order := better_order(model, classes, predicted, labels)):
        logger.info("The model orders the classes alphabetically: %s.", ", ".join(order[:5]))
        class_map = {name: str(output) for output, name in enumerate(order)}
        reading = model.reading.model_copy(update={"class_map": class_map})
        model = opened(model.function, model.shape, classes, reading).to(model.device)
        return checked(model, classes, sample, readers)
    # Where nearly all images are of one class, even chance is seldom wrong.
    can_tell = len(labels) * (1 - _chance(predicted, labels)) >= _FEWEST_ERRORS
    if can_tell and len(set(labels)) > 1 and _skill(predicted, labels) < _LEAST_SKILL:
        raise UserError(
            f"The model gets {np.mean(predicted == labels):.0%} of the images right, which is near "
            "chance. Check that it takes pixels in [0, 1], and that its outputs follow the order "
            f"of the classes, from: {', '.join(classes.names[:5])}. If not, give --class-map."
        )
    return model, probe


_ATTACKS = "the attacks"


def _warn_of_stand_in(methods: Iterable[Method], model: Model) -> None:
    if any(Need.STAGES in method.needs for method in methods) and (why := model.lacks(Need.HEAD)):
        logger.warning("%s The logits are used in place of its last hidden layer.", why)


def require_needs(method: Method, model: Model) -> None:
    if reason := model.obstacle(method.needs):
        raise UserError(f"{method.name} cannot run on this model. {reason}")
    _warn_of_stand_in([method], model)


def possible_cells(cells: Sequence[Cell], model: Model) -> list[Cell]:
    """The others are left out, with one warning for each reason."""
    kept = []
    skipped: dict[str, dict[str, None]] = {}
    for cell in cells:
        # Tuning on an attack takes a gradient, whatever the detector itself reads.
        tuning = {Need.GRADIENT} if cell._replace(negative="").attacks() else set()
        if reason := model.obstacle({*method_of(cell).needs, *tuning}):
            skipped.setdefault(reason, {})[cell.method] = None
        elif cell.attacks() and (reason := model.lacks(Need.GRADIENT)):
            skipped.setdefault(reason, {})[_ATTACKS] = None
        else:
            kept.append(cell)
    notes = [
        f"Skipped {', '.join(sorted(names, key=lambda name: name == _ATTACKS))}. {reason}"
        for reason, names in skipped.items()
    ]
    if not kept:
        raise UserError(" ".join(["Nothing that was asked for can run on this model.", *notes]))
    for note in notes:
        logger.warning(note)
    _warn_of_stand_in(map(method_of, kept), model)
    return kept
