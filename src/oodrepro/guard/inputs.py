"""The first step of `fit`: read the images, and open the model and the encoder."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.adapters.hub.network import ImageEncoder
from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.config.feature_verifier import LARGEST_INPUT
from oodrepro.config.specs import MethodSpec
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import DataRecord
from oodrepro.data.classes import FEWEST_IMAGES, Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.data.depth import Depth
from oodrepro.data.pixels import BENCHMARK_SHAPE, Shape
from oodrepro.guard.good_images import (
    Good,
    class_indices,
    distinct,
    require_left,
    training_images,
    training_labels,
)
from oodrepro.guard.own_detector import Choice
from oodrepro.guard.own_model import open_model, require_needs
from oodrepro.guard.record import reads_model
from oodrepro.guard.references import references_needed, require_enough
from oodrepro.guard.sizing import FEWEST_FOR_AN_ENCODER, IMAGES, model_shape
from oodrepro.guard.splitting import split
from oodrepro.methods.method import Need
from oodrepro.methods.records import DEFAULT_GUARD

logger = logging.getLogger(__name__)

# Of the training images, to check the model's labels.
_SHOWN = 200


class GivenModel(NamedTuple):
    source: ModelSource | None
    size: int | None
    class_map: Location | None
    layers: Sequence[int] | None


class Inputs(NamedTuple):
    classes: Classes
    training: Good
    calibration: Good | None
    depth: Depth
    model: TappedModel | None
    model_shape: Shape
    # What the detector reads.
    shape: Shape
    encoder: ImageEncoder | None
    data: DataRecord


def _opened(
    given: GivenModel, choice: Choice, classes: Classes, usual: Shape, device: torch.device
) -> tuple[TappedModel | None, Shape]:
    """The model, if there is one, and the shape that it or a later one is given."""
    if given.source is None:
        return None, model_shape(given.size, None, usual)
    reading = ModelReading.asked(classes, given.class_map, given.layers)
    model = open_model(given.source, classes, given.size, usual, device, reading)
    require_needs(choice.record, model)
    if choice.is_tuned and (reason := model.lacks(Need.GRADIENT)):
        raise UserError(f"{choice.record.name} is tuned on FGSM, which cannot run. {reason}")
    return model, model.shape


def read_inputs(
    images: Collection,
    other: Collection | None,
    choice: Choice,
    spec: MethodSpec,
    accept: float,
    given: GivenModel,
    device: torch.device,
) -> Inputs:
    """Whatever can be refused without decoding an image is refused first."""
    record, names = choice.record, images.names()
    fewest = FEWEST_FOR_AN_ENCODER if spec.encoder else FEWEST_IMAGES
    classes = Classes.of_training_set(training_labels(images, names), images.path, fewest)
    if len(classes) == 1 and record.name != DEFAULT_GUARD:
        raise UserError(
            f"{images.path} holds one class, and {record.name} compares several. Put each image "
            f"in its class's folder, or fit {DEFAULT_GUARD}."
        )
    other_names = other.names() if other else []
    other_labels = class_indices(other, other_names, classes) if other else None
    own = split(choice, spec, np.arange(len(names))).calibration_count()
    require_enough(accept, len(other_names) or own)

    model, for_model = _opened(given, choice, classes, usual := images.usual_shape(), device)
    reads = reads_model(record.name, spec)
    shape = for_model if reads else for_model.within(LARGEST_INPUT)
    shape = shape if record.takes_any_size else BENCHMARK_SHAPE
    encoder = load_encoder(spec.encoder, device) if spec.encoder else None
    if encoder and not reads:
        # The encoder enlarges smaller images itself, batch by batch.
        shape = min(encoder.shape, usual, key=lambda each: each.area)
    shown = for_model if model else None
    good, new = training_images(images, names, classes, fewest, shape, shown, _SHOWN), None
    if other:
        other.depth = images.depth
        new = distinct(other, other_names, other_labels, shape, training=good.sketches)
        other.require_depth(images.depth)
        require_left(other, new, references_needed(accept))
    counted = "one class" if len(classes) == 1 else f"{len(classes)} classes"
    logger.info("%d images of %s, read at %s", len(good.names), counted, shape)
    depth, data = (other or images).depth, good.images.record(IMAGES, "train")
    return Inputs(classes, good, new, depth, model, for_model, shape, encoder, data)
