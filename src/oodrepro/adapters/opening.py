"""A user's classifier, with its outputs tied to the user's classes and its stages chosen."""

import logging

import torch

from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.reading import ModelReading, chosen_stages, listed
from oodrepro.adapters.tapped import TappedModel
from oodrepro.data.class_map import matched
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.networks.model import test_cards

logger = logging.getLogger(__name__)


def opened(
    function: OwnFunction,
    shape: Shape,
    classes: Classes,
    reading: ModelReading,
    kind: type[TappedModel] = TappedModel,
) -> TappedModel:
    class_map, layers = reading.class_map, reading.layers
    if function.output_names or class_map:
        classes = matched(classes, function.outputs(shape), function.output_names, class_map)
    model = kind(function, shape, classes)
    model.reading = reading
    with torch.no_grad():
        shapes = [stage.shape[1:] for stage in model.stages(test_cards(shape)[:1])]
    used = ""
    if layers is not None:
        model.kept_stages = chosen_stages(layers, shapes)
        used = f" Using {', '.join(str(index + 1) for index in model.kept_stages)}."
    logger.info("Stages at %s: %s.%s", shape, listed(shapes), used)
    return model
