"""Fit a detector on a user's images, and save it as a verifier."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import choose_device, kept_random_state, seed_on
from oodrepro.config.feature_verifier import LARGEST_INPUT
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec, resolve
from oodrepro.core.addresses import load_address
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import DataRecord
from oodrepro.data.classes import FEWEST_IMAGES, Classes
from oodrepro.data.collection import Collection, Location, shuffled_order
from oodrepro.data.pixels import BENCHMARK_SHAPE
from oodrepro.data.splits import train_and_held_out
from oodrepro.detectors.base import Detector, readers_of
from oodrepro.detectors.calibration import accepted_range, require_enough, require_enough_of_each
from oodrepro.detectors.plugin import require_savable
from oodrepro.detectors.probe import Predictor, Probe
from oodrepro.guard.outputs import require_writable_file
from oodrepro.guard.own_detector import Choice, MethodSource, choose_method
from oodrepro.guard.own_model import checked_accuracy, open_model, require_needs
from oodrepro.guard.sizing import (
    FEWEST_FOR_AN_ENCODER,
    IMAGES,
    encoder_setting,
    model_shape,
    settings_for,
)
from oodrepro.guard.verifier_file import DEFAULT_ACCEPT, reads_model, write_verifier
from oodrepro.measure.attacks import TooFewSuccessesError, attack
from oodrepro.measure.cells import fit_detector
from oodrepro.measure.examples import as_examples
from oodrepro.measure.networks import train_network
from oodrepro.methods.method import Need
from oodrepro.methods.networks import options
from oodrepro.methods.records import FITTABLE, PRETRAINED
from oodrepro.networks.model import Model
from oodrepro.training.networks import frozen
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

_MOST_TUNING_IMAGES = 200


def _is_tuned(choice: Choice) -> bool:
    return "adversarial" in choice.record.validations


def _spent(choice: Choice, spec: MethodSpec, held_out: int) -> int:
    """How many of the first held-out images shape the detector, and so cannot calibrate it."""
    if not _is_tuned(choice) and not resolve(spec.detector).learns_from_held_out:
        return 0
    return held_out // 2 if spec.verifier else min(held_out // 2, _MOST_TUNING_IMAGES)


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
    method: MethodSource = "feature_verifier_blackbox",
    accept: float = DEFAULT_ACCEPT,
    per_class: bool = False,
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

    It accepts the share `accept` of good images, or of each class. That holds for the predictions
    of `model`, or for true labels if there is none. Returns figures measured on held-out images.
    `encoder` replaces a pretrained verifier's own.
    """
    choice = choose_method(method, FITTABLE)
    record = choice.record
    if choice.address:
        require_savable(load_address(choice.address), choice.address)
    if epochs is not None and epochs < 1:
        raise UserError(f"epochs is {epochs}. Choose at least 1.")
    if not (is_pretrained := record.name in PRETRAINED) and encoder is not None:
        raise UserError(f"{record.name} has no pretrained encoder. Leave that out.")
    require_writable_file(Path(out), images, model, class_map, choice.address)
    if model is None and (class_map is not None or layers is not None):
        raise UserError("A class map and layers say how to read a model. Give the model too.")
    where, collection = choose_device(device), Collection(images)
    names = collection.names()
    labels = collection.labels(names)
    fewest = FEWEST_FOR_AN_ENCODER if is_pretrained else FEWEST_IMAGES
    classes = Classes.of_training_set(labels, collection.path, fewest)
    settings = settings_for(
        len(names),
        epochs,
        all_calibrate=is_pretrained,
        seeds=seed,
        pretrained_verifier=encoder_setting(encoder),
    )
    spec = choice.spec(seed, settings)
    reads = reads_model(record.name, spec)
    if reads and model is None:
        other = "pretrained_verifier_blackbox" if is_pretrained else "the default method"
        raise UserError(f"{record.name} reads a model's insides. Give one, or fit {other}.")
    fitting, held = train_and_held_out(IMAGES, len(names), settings.splits.held_out, None)
    spent = _spent(choice, spec, len(held))
    references = len(held) - spent
    require_enough(accept, references)
    # A verifier with a network of its own divides the held-out images itself.
    tuning, held = np.split(held, [0 if spec.verifier else spent])

    reading = ModelReading.asked(classes, class_map, layers)
    usual = collection.usual_shape()
    classifier = None if model is None else open_model(model, classes, size, usual, where, reading)
    if classifier:
        require_needs(record, classifier)
        if _is_tuned(choice) and (reason := classifier.lacks(Need.GRADIENT)):
            raise UserError(f"{record.name} is tuned on FGSM, which cannot run. {reason}")
    for_model = classifier.shape if classifier else model_shape(size, None, usual)
    shape = for_model if reads else for_model.within(LARGEST_INPUT)
    shape = shape if record.takes_any_size else BENCHMARK_SHAPE
    pretrained = load_encoder(spec.encoder, where) if spec.encoder else None
    if pretrained and not reads:
        # The encoder enlarges smaller images itself, batch by batch.
        shape = min(pretrained.shape, usual, key=lambda each: each.area)
    order = shuffled_order(names)
    # A model that is not read sees only the held-out images.
    wanted = ({for_model: order[held]} if classifier else {}) | {shape: order}
    index = {name: position for position, name in enumerate(classes.names)}
    sources = collection.decoded_at(names, wanted, np.array([index[label] for label in labels]))
    training, held_out = (as_examples(sources[shape].take(part)) for part in (fitting, held))
    validation = as_examples(sources[shape].take(tuning)) if len(tuning) else held_out

    probe = Predictor(lambda _: held_out.targets)
    if classifier and for_model == shape:
        probe = Probe(classifier, readers_of([spec]))
    elif classifier:
        answers = Probe(classifier).predict(as_examples(sources[for_model]).images)
        probe = Predictor(lambda _: answers)
    predicted = probe.predict(held_out.images)
    figures = {}
    if classifier:
        figures["model_accuracy"] = checked_accuracy(predicted, held_out.targets, classes)
    if per_class:
        require_enough_of_each(accept, predicted[-references:].numpy(), classes.names)

    logger.info("%d images of %d classes, read at %s", len(names), len(classes), shape)
    with kept_random_state(where):
        seed_on(where, seed)
        contents = sources[shape].fingerprint()
        data = DataRecord(name=IMAGES, split="train", count=len(names), fingerprint=contents)
        network: torch.nn.Module | None = pretrained
        weights = None
        if spec.verifier:
            made, weights = train_network(
                spec.verifier, len(classes), data, training, held_out, where
            )
            network = frozen(spec.verifier, len(classes), weights, where)
            figures = made.held_out | figures
        fitted = fit_detector(spec, probe, training, validation, network)
        figures |= fitted.detector.figures(held_out)
        if classifier and _is_tuned(choice):
            _tune_on_fgsm(fitted.detector, classifier, validation, settings, seed)
        write_verifier(
            Path(out),
            record.name,
            fitted,
            classifier,
            held_out,
            classes=classes.names,
            training_names=[names[row] for row in order[fitting]],
            data=data,
            depth=collection.depth,
            device=where,
            weights=weights,
            accept=accept,
            per_class=per_class,
            figures=figures,
            shape=shape,
            model_shape=for_model,
        )
    logger.info("Calibrated on %d images, to accept %g%% of good ones", references, 100 * accept)
    logger.info(
        "With so many, no p-value is below %.2g. The share that it will accept is between "
        "%.1f%% and %.1f%%, with 90%% confidence.",
        1 / (references + 1),
        *(100 * share for share in accepted_range(accept, references)),
    )
    return figures
