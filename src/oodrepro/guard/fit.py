"""Fit a detector on a user's images, and save it as a guard."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import choose_device, kept_random_state, seed_on
from oodrepro.config.feature_verifier import LARGEST_INPUT
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec, resolve
from oodrepro.core.errors import UserError
from oodrepro.data.classes import FEWEST_IMAGES, Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.data.pixels import BENCHMARK_SHAPE
from oodrepro.data.splits import Indices, train_and_held_out
from oodrepro.detectors.base import Detector, readers_of
from oodrepro.detectors.plugin import load_plain, require_savable
from oodrepro.detectors.probe import Predictor
from oodrepro.guard.calibration import MOST_CROSS_FITTED, Fresh, cross_fitted
from oodrepro.guard.good_images import class_indices, distinct, require_left, training_images
from oodrepro.guard.making import DEFAULT_ACCEPT, Lineage, guard_of
from oodrepro.guard.outputs import VERIFIER, require_writable_file
from oodrepro.guard.own_detector import Choice, MethodSource, choose_method, with_pinned_encoder
from oodrepro.guard.own_model import checked, open_model, require_needs
from oodrepro.guard.record import reads_model
from oodrepro.guard.references import references_needed, require_enough
from oodrepro.guard.sizing import (
    FEWEST_FOR_AN_ENCODER,
    IMAGES,
    encoder_setting,
    model_shape,
    settings_for,
)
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
_MOST_TUNING_IMAGES = 200
# Of the training images, to check the model's labels.
_SHOWN = 200


def _split(
    choice: Choice, spec: MethodSpec, count: int, settings: Settings
) -> tuple[Indices, Indices, Indices | None]:
    """The rows that fit a detector, that shape it further, and that are left to calibrate it.

    A detector that is cheap to fit needs none set aside, since it is cross-fitted.
    """
    shapes = choice.is_tuned or resolve(spec.detector).learns_from_held_out
    if not (shapes or spec.verifier or choice.address):
        return *train_and_held_out(IMAGES, count, 0, None), None
    fitting, held = train_and_held_out(IMAGES, count, settings.splits.held_out, None)
    # A detector with a network of its own divides the held-out images itself.
    spent = len(held) // 2 if spec.verifier else min(len(held) // 2, _MOST_TUNING_IMAGES)
    return fitting, held[:spent] if shapes and not spec.verifier else held, held[spent * shapes :]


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


@isolated()
def fit(
    images: Location,
    out: Location,
    *,
    method: MethodSource = DEFAULT_GUARD,
    accept: float = DEFAULT_ACCEPT,
    per_class: bool = False,
    calibration: Location | None = None,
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
    """Fit a detector on class folders or an `.npz`, and write it to the file `out`.

    It accepts the share `accept` of good images whose label is right. `calibration` names other
    labelled images to set that by, or is "split" if `model` trained on none of `images`.
    `encoder` replaces a pretrained verifier's own. Returns figures measured on held-out images.
    """
    choice = choose_method(method, FITTABLE)
    record, needed = choice.record, references_needed(accept)
    if choice.address:
        require_savable(load_plain(choice.address), choice.address)
    if epochs is not None and epochs < 1:
        raise UserError(f"epochs is {epochs}. Choose at least 1.")

    def sized(count: int) -> tuple[Settings, MethodSpec]:
        made = settings_for(count, epochs, seeds=seed, pretrained_verifier=encoder_setting(encoder))
        return made, choice.spec(seed, made)

    settings, spec = sized(FEWEST_IMAGES)
    if encoder is not None and not spec.encoder:
        raise UserError(f"{record.name} has no pretrained encoder. Leave that out.")
    require_writable_file(Path(out), VERIFIER, images, calibration)
    if model is None and (class_map is not None or layers is not None):
        raise UserError("A class map and layers say how to read a model. Give the model too.")
    if reads := reads_model(record.name, spec):
        _require_model_and_fresh_images(record.name, model, calibration)
    where, collection = choose_device(device), Collection(images)
    names, fewest = collection.names(), FEWEST_FOR_AN_ENCODER if spec.encoder else FEWEST_IMAGES
    classes = Classes.of_training_set(collection.labels(names), collection.path, fewest)
    other = None if calibration is None or calibration == SPLIT else Collection(calibration)
    other_names = other.names() if other else []
    other_labels = class_indices(other, other_names, classes) if other else None
    left = _split(choice, spec, len(names), sized(len(names))[0])[2]
    own = min(len(names), MOST_CROSS_FITTED) if left is None else len(left)
    require_enough(accept, len(other_names) or own)

    reading, usual = ModelReading.asked(classes, class_map, layers), collection.usual_shape()
    classifier = None if model is None else open_model(model, classes, size, usual, where, reading)
    if classifier:
        require_needs(record, classifier)
        if choice.is_tuned and (reason := classifier.lacks(Need.GRADIENT)):
            raise UserError(f"{record.name} is tuned on FGSM, which cannot run. {reason}")
    for_model = classifier.shape if classifier else model_shape(size, None, usual)
    shape = for_model if reads else for_model.within(LARGEST_INPUT)
    shape = shape if record.takes_any_size else BENCHMARK_SHAPE
    network: torch.nn.Module | None = None
    if spec.encoder:
        network = pretrained = load_encoder(spec.encoder, where)
        # The encoder enlarges smaller images itself, batch by batch.
        shape = shape if reads else min(pretrained.shape, usual, key=lambda each: each.area)
    shown = for_model if classifier else None
    good = training_images(collection, names, classes, fewest, shape, shown, _SHOWN)
    settings, spec = sized(len(good.names))
    spec = with_pinned_encoder(spec)
    fitting, shaping, left = _split(choice, spec, len(good.names), settings)
    training, held_out = (as_examples(good.images.take(rows)) for rows in (fitting, shaping))
    fresh = None if left is None else as_examples(good.images.take(left))
    if other:
        other.depth = collection.depth
        new = distinct(other, other_names, other_labels, shape, training=good.sketches)
        other.require_depth(collection.depth)
        require_left(other, new, needed)
        fresh = as_examples(new.images)
    held_out = held_out if len(shaping) else training

    probe, figures = Predictor(lambda _: held_out.targets), {}
    if classifier:
        sample = fresh if other and fresh and reads else as_examples(good.for_model)
        classifier, reader = checked(classifier, classes, sample, readers_of([spec]))
        figures["model_accuracy"] = 100 * reader.is_correct(sample).double().mean().item()
        probe = reader if reads else probe
    logger.info("%d images of %d classes, read at %s", len(good.names), len(classes), shape)
    with kept_random_state(where):
        seed_on(where, seed)
        data, trained = good.images.record(IMAGES, "train"), None
        if spec.verifier:
            trained = train_network(spec.verifier, len(classes), data, training, held_out, where)
            network = frozen(spec.verifier, len(classes), trained.weights, where)
        fitted = fit_detector(spec, probe, training, held_out, network)
        if classifier and choice.is_tuned:
            _tune_on_fgsm(fitted.detector, classifier, held_out, settings, seed)
        parts: Iterable[Fresh] = (
            [(fitted.detector, fresh)] if fresh else cross_fitted(fitted.detector, training)
        )
        kept = [good.names[row] for row in fitting] if keep_examples else None
        guard = guard_of(
            record.name,
            fitted,
            classifier,
            parts,
            Lineage(
                classes.names,
                data,
                other.depth if other else collection.depth,
                good.sketches,
                training,
                kept,
            ),
            device=where,
            trained=trained,
            accept=accept,
            per_class=per_class,
            figures=figures,
            shape=shape,
            model_shape=for_model,
        )
    write_guard(Path(out), guard)
    guard.calibration.tell(classes.names)
    if fitted.detector.caveat:
        logger.warning("%s %s", record.name, fitted.detector.caveat)
    return guard.header.held_out
