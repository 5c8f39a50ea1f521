"""The model that a user hands to `fit`, `verify` or `evaluate`, and what it can serve.

a model                         cannot serve
without a gradient              the attacks, and the baselines that are tuned on them
without a last linear layer     ViM, ReAct and ASH
whose logits cannot be found    those, energy and the maximum logit
outside torch                   any detector that reads more than its outputs
"""

import logging
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from oodrepro.adapters.opening import opened
from oodrepro.adapters.own import ModelSource, OwnFunction
from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.formats import v1
from oodrepro.guard.sizing import model_shape
from oodrepro.methods.method import Method, Need
from oodrepro.methods.records import method_of
from oodrepro.networks.model import Model

logger = logging.getLogger(__name__)


def open_model(
    source: ModelSource,
    classes: Classes,
    size: int | None,
    usual: Shape,
    device: torch.device,
    reading: ModelReading,
) -> TappedModel:
    function = OwnFunction(source)
    shape = model_shape(size, function.shape, usual)
    kind = v1.Format1Model if reading.stages_of_format_1 else TappedModel
    return opened(function, shape, classes, reading, kind).to(device)


def checked_accuracy(predicted: Tensor, labels: Tensor, classes: Classes) -> float:
    """A model near chance has usually been given its classes or its pixels in another form."""
    share = (predicted == labels).double().mean().item()
    if share < 1.5 / len(classes):
        order = ", ".join(classes.names[:5])
        doubt = (
            f"The model gets {share:.0%} of the images right. Check that it takes pixels in "
            f"[0, 1], and that its outputs follow the order of the classes, from: {order}."
        )
        if not share:
            raise UserError(doubt)
        logger.warning(doubt)
    return 100 * share


_ATTACKS = "the attacks"


def _warn_of_stand_in(methods: Iterable[Method], model: Model) -> None:
    if any(Need.STAGES in method.needs for method in methods) and (why := model.lacks(Need.HEAD)):
        logger.warning("%s They stand for its last hidden layer.", why)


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
