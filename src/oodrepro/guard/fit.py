"""Fit a detector on a user's images, and save it as a guard."""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from oodrepro.adapters.hub.encoder import ImageEncoder, load_encoder
from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import choose_device, kept_random_state, seed_on
from oodrepro.config.feature_verifier import LARGEST_INPUT
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec
from oodrepro.core.errors import UserError
from oodrepro.data.classes import FEWEST_IMAGES, Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.data.depth import Depth
from oodrepro.data.pixels import BENCHMARK_SHAPE, Shape
from oodrepro.data.splits import Indices
from oodrepro.detectors.base import Detector, readers_of
from oodrepro.detectors.encoded import encoded, evenly_chosen
from oodrepro.detectors.plugin import load_plain, require_savable
from oodrepro.detectors.probe import Predictor
from oodrepro.guard.calibration import Fresh, Observed
from oodrepro.guard.good_images import (
    Good,
    class_indices,
    distinct,
    require_left,
    training_images,
    training_labels,
)
from oodrepro.guard.making import DEFAULT_ACCEPT, Lineage, guard_of
from oodrepro.guard.outputs import VERIFIER, require_writable_file
from oodrepro.guard.own_detector import Choice, MethodSource, choose_method, with_pinned_encoder
from oodrepro.guard.own_model import checked, open_model, require_needs
from oodrepro.guard.record import reads_model
from oodrepro.guard.references import references_needed, require_enough
from oodrepro.guard.related import (
    IF_DISTINCT,
    new_scenes,
    one_of_each,
    rescale,
    scenes_of,
    tell_scenes,
)
from oodrepro.guard.sizing import (
    FEWEST_FOR_AN_ENCODER,
    IMAGES,
    encoder_setting,
    held_out_of,
    model_shape,
    settings_for,
)
from oodrepro.guard.splitting import cross_fitted, holds_out, split
from oodrepro.guard.verifier_file import write_guard
from oodrepro.measure.attacks import TooFewSuccessesError, attack
from oodrepro.measure.cells import fit_detector
from oodrepro.measure.examples import as_examples
from oodrepro.measure.networks import train_network
from oodrepro.methods.method import Need
from oodrepro.methods.networks import options
from oodrepro.methods.records import DEFAULT_GUARD, FITTABLE
from oodrepro.networks.model import Model
from oodrepro.training.networks import frozen
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

SPLIT = "split"
# Of the training images, to check the model's labels.
_SHOWN = 200
# Besides those that are held out.
_FEWEST_SCENES_TO_FIT = 20


class _Inputs(NamedTuple):
    classes: Classes
    training: Good
    calibration: Good | None
    depth: Depth
    model: TappedModel | None
    model_shape: Shape
    # What the detector reads.
    shape: Shape
    encoder: ImageEncoder | None


def _require_model_and_fresh_images(
    name: str, model: ModelSource | None, calibration: Location | None
) -> None:
    if model is None:
        raise UserError(f"{name} reads a model's insides. Give one, or fit {DEFAULT_GUARD}.")
    if calibration is None:
        raise UserError(
            f"{name} reads the model, which is surer of the images that it trained on. Calibrated "
            "on those, it would reject too many new ones. Give --calibration a folder of labelled "
            f"images that the model never trained on, or --calibration {SPLIT} if it trained on "
            "none of the given images."
        )


def _tune_on_fgsm(
    detector: Detector, model: Model, examples: Examples, settings: Settings, seed: int
) -> None:
    """As `evaluate` does: clean and noisy images against the attack's successes."""
    generator = torch.Generator().manual_seed(seed)
    try:
        made = attack("fgsm", options(settings.attacks.fgsm), model, examples, generator)
    except TooFewSuccessesError as error:
        raise UserError(
            f"This method is tuned on FGSM. {error.finding} "
            "Supply more images, or choose an untuned method."
        ) from error
    detector.tune([made.attacked.clean, made.stored["twins"]], made.stored["negatives"])


def _read(
    images: Collection,
    other: Collection | None,
    choice: Choice,
    spec: MethodSpec,
    accept: float,
    open_at: Callable[[Classes, Shape], tuple[TappedModel | None, Shape]],
    device: torch.device,
) -> _Inputs:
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

    model, for_model = open_at(classes, usual := images.usual_shape())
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
    logger.info("%d images of %s, read at %s", len(good.names), _counted(classes), shape)
    return _Inputs(classes, good, new, (other or images).depth, model, for_model, shape, encoder)


def _counted(classes: Classes) -> str:
    return "one class" if len(classes) == 1 else f"{len(classes)} classes"


def _require_scenes(good: Good, scenes: Indices, classes: Classes, fewest: int) -> None:
    counts = np.bincount(good.labels[one_of_each(scenes)])
    if counts.sum() < fewest:
        finding = f"The images show only {counts.sum()} independent scenes, and it takes {fewest}"
    elif counts.min() < 2:
        finding = f"The images of '{classes.names[counts.argmin()]}' all show one scene"
    else:
        return
    raise UserError(
        f"{finding}. Frames of one video count once, and so do crops of one photograph. "
        f"Supply other scenes. {IF_DISTINCT}"
    )


@isolated()
def fit(
    images: Location,
    out: Location,
    *,
    method: MethodSource = DEFAULT_GUARD,
    accept: float = DEFAULT_ACCEPT,
    per_class: bool = False,
    calibration: Location | None = None,
    independent: bool = False,
    keep_examples: bool = False,
    epochs: int | None = None,
    encoder: Location | None = None,
    model: ModelSource | None = None,
    size: int | None = None,
    class_map: Location | None = None,
    layers: Sequence[int] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, float]:
    """Fit a detector on class folders, a plain folder or an `.npz`, and write it to `out`.

    It accepts the share `accept` of good images whose label is right. `calibration` names other
    labelled images to set that by, or is "split" if `model` trained on none of `images`.
    Images of one scene count once, unless they are declared `independent`.
    `encoder` replaces a pretrained verifier's own. Returns figures measured on held-out images.
    """
    choice = choose_method(method, FITTABLE)
    record, needed = choice.record, references_needed(accept)
    if choice.address:
        require_savable(load_plain(choice.address), choice.address)
    if epochs is not None and epochs < 1:
        raise UserError(f"epochs is {epochs}. Choose at least 1.")

    sized = partial(
        settings_for, epochs=epochs, seeds=seed, pretrained_verifier=encoder_setting(encoder)
    )
    spec = choice.spec(seed, sized(FEWEST_IMAGES))
    if encoder is not None and not spec.encoder:
        raise UserError(f"{record.name} has no pretrained encoder. Leave that out.")
    require_writable_file(Path(out), VERIFIER, images, calibration)
    if model is None and (class_map is not None or layers is not None):
        raise UserError("A class map and layers say how to read a model. Give the model too.")
    if reads := reads_model(record.name, spec):
        _require_model_and_fresh_images(record.name, model, calibration)
    where = choose_device(device)

    def open_at(classes: Classes, usual: Shape) -> tuple[TappedModel | None, Shape]:
        if model is None:
            return None, model_shape(size, None, usual)
        reading = ModelReading.asked(classes, class_map, layers)
        opened = open_model(model, classes, size, usual, where, reading)
        require_needs(record, opened)
        if choice.is_tuned and (reason := opened.lacks(Need.GRADIENT)):
            raise UserError(f"{record.name} is tuned on FGSM, which cannot run. {reason}")
        return opened, opened.shape

    # Read.
    collection = Collection(images)
    other = None if calibration is None or calibration == SPLIT else Collection(calibration)
    inputs = _read(collection, other, choice, spec, accept, open_at, where)
    classes, good, new, classifier = (
        inputs.classes,
        inputs.training,
        inputs.calibration,
        inputs.model,
    )
    settings, data = sized(len(good.names)), good.images.record(IMAGES, "train")
    spec = with_pinned_encoder(choice.spec(seed, settings, one_class=len(classes) == 1))
    probe, figures = Predictor(lambda _: held_out.targets), {}
    if classifier:
        sample = new.examples if new and reads else as_examples(good.for_model)
        classifier, reader = checked(classifier, classes, sample, readers_of([spec]))
        figures["model_accuracy"] = 100 * reader.is_correct(sample).double().mean().item()
        probe = reader if reads else probe

    # Split.
    features = None
    if inputs.encoder:
        # The others would be encoded for nothing.
        good = good.take(evenly_chosen(good.examples.targets, spec.settings["remembered"]).numpy())
        features = encoded(probe, inputs.encoder, good.pixels)
    scenes = (
        np.arange(len(good.names))
        if independent
        else scenes_of(good.outlines, good.labels, features)
    )
    tell_scenes(good.names, scenes, "training")
    fewest = _FEWEST_SCENES_TO_FIT + held_out_of(0) * holds_out(choice, spec)
    _require_scenes(good, scenes, classes, fewest if new else max(fewest, needed))
    rows = split(choice, spec, scenes)
    training = good.take(rows.fitting)
    held_out = (good.take(rows.shaping) if len(rows.shaping) else training).examples

    with kept_random_state(where):
        # Fit.
        seed_on(where, seed)
        network: torch.nn.Module | None = inputs.encoder
        trained = None
        if spec.verifier:
            trained = train_network(
                spec.verifier, len(classes), data, training.examples, held_out, where
            )
            network = frozen(spec.verifier, len(classes), trained.weights, where)
        fitted = fit_detector(spec, probe, training.examples, held_out, network)
        rescale(fitted.detector, good, scenes)
        if classifier and choice.is_tuned:
            _tune_on_fgsm(fitted.detector, classifier, held_out, settings, seed)

        # Calibrate.
        parts: Iterable[Fresh] = cross_fitted(fitted.detector, good, scenes, rows.fitting)
        if new and not independent:
            new = new.take(new_scenes(fitted.detector, new, new.labels, needed))
        elif not new and rows.calibrating is not None:
            new = good.take(rows.calibrating)
        if new:
            parts = [Fresh(fitted.detector, new.examples, new.names)]
        seen = Observed.of(parts, len(classes), reads_model=reads)
        kept = training.names if keep_examples else None
        guard = guard_of(
            record.name,
            fitted,
            classifier,
            seen,
            Lineage(
                classes.names, data, inputs.depth, inputs.training.sketches, training.examples, kept
            ),
            device=where,
            trained=trained,
            accept=accept,
            per_class=per_class,
            figures=figures,
            shape=inputs.shape,
            model_shape=inputs.model_shape,
        )
    write_guard(Path(out), guard)
    guard.calibration.tell(classes.names, seen)
    if fitted.detector.caveat:
        logger.warning("%s %s", record.name, fitted.detector.caveat)
    return guard.header.held_out
