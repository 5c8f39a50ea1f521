"""Fit a detector on a user's images, and save it as a guard."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.compute.runtime import choose_device, kept_random_state, seed_on
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec
from oodrepro.core.errors import UserError
from oodrepro.data.classes import FEWEST_IMAGES, Classes
from oodrepro.data.collection import Collection, Location
from oodrepro.data.splits import Indices
from oodrepro.detectors.base import Detector, readers_of
from oodrepro.detectors.encoded import encoded, evenly_chosen
from oodrepro.detectors.plugin import load_plain, require_savable
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import Tunable
from oodrepro.guard.calibration import Fresh, Observed
from oodrepro.guard.good_images import Good
from oodrepro.guard.inputs import GivenModel, Inputs, read_inputs
from oodrepro.guard.making import DEFAULT_ACCEPT, TrainingSet, guard_of, own_network
from oodrepro.guard.outputs import VERIFIER, require_writable_file
from oodrepro.guard.own_detector import MethodSource, choose_method, with_pinned_encoder
from oodrepro.guard.own_model import checked
from oodrepro.guard.record import reads_model
from oodrepro.guard.references import references_needed
from oodrepro.guard.related import (
    IF_DISTINCT,
    new_scenes,
    one_of_each,
    rescale,
    scenes_of,
    tell_scenes,
)
from oodrepro.guard.sizing import FEWEST_HELD_OUT, encoder_setting, settings_for
from oodrepro.guard.splitting import Split, cross_fitted, holds_out, split
from oodrepro.guard.verifier_file import write_guard
from oodrepro.measure.attacks import TooFewSuccessesError, attack
from oodrepro.measure.cells import fit_detector
from oodrepro.measure.examples import as_examples
from oodrepro.methods.networks import options
from oodrepro.methods.own import learns_from_validation
from oodrepro.methods.records import DEFAULT_GUARD, FITTABLE
from oodrepro.networks.model import Model
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)

SPLIT = "split"
# Besides those that are held out.
_FEWEST_SCENES = 20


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
    detector: Tunable, model: Model, examples: Examples, settings: Settings, seed: int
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


def _scenes(
    inputs: Inputs, spec: MethodSpec, probe: Probe, *, independent: bool
) -> tuple[Good, Indices]:
    """The training images that the detector will use, and the scene of each."""
    good, features = inputs.training, None
    if inputs.encoder:
        good = good.take(evenly_chosen(good.examples.targets, spec.settings["remembered"]).numpy())
        features = encoded(probe, inputs.encoder, good.pixels)
    scenes = (
        np.arange(len(good.names))
        if independent
        else scenes_of(good.outlines, good.labels, features)
    )
    tell_scenes(good.names, scenes, "training")
    return good, scenes


def _calibrating(
    detector: Detector, good: Good, scenes: Indices, rows: Split, new: Good | None
) -> Iterable[Fresh]:
    """The images given for that, or else held-out ones, or else all of them in folds."""
    if new is None and rows.calibrating is not None:
        new = good.take(rows.calibrating)
    if new is None:
        return cross_fitted(detector, good, scenes, rows.fitting)
    return [Fresh(detector, new.examples, new.names)]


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

    where, given = choose_device(device), GivenModel(model, size, class_map, layers)
    collection = Collection(images)
    other = None if calibration is None or calibration == SPLIT else Collection(calibration)
    inputs = read_inputs(collection, other, choice, spec, accept, given, where)
    classes, new, classifier = inputs.classes, inputs.calibration, inputs.model
    settings = sized(len(inputs.training.names))
    spec = with_pinned_encoder(choice.spec(seed, settings, one_class=len(classes) == 1))
    probe, figures = Probe(), {}
    if classifier:
        sample = new.examples if new and reads else as_examples(inputs.training.for_model)
        classifier, reader = checked(classifier, classes, sample, readers_of([spec]))
        figures["model_accuracy"] = 100 * reader.is_correct(sample).double().mean().item()
        probe = reader if reads else probe

    good, scenes = _scenes(inputs, spec, probe, independent=independent)
    fewest = _FEWEST_SCENES + FEWEST_HELD_OUT * holds_out(choice, spec)
    _require_scenes(good, scenes, classes, fewest if new else max(fewest, needed))
    rows = split(choice, spec, scenes)
    training = good.take(rows.fitting)
    held_out = (good.take(rows.shaping) if len(rows.shaping) else training).examples
    if new and learns_from_validation(spec):
        # The model may have trained on all the others.
        first, second = np.array_split(np.arange(len(new.names)), 2)
        held_out, new = new.take(second).examples, new.take(first)

    kept, sketches = training.names if keep_examples else None, inputs.training.sketches
    source = TrainingSet(
        classes.names, inputs.data, inputs.depth, sketches, training.examples, kept
    )

    with kept_random_state(where):
        seed_on(where, seed)
        network: nn.Module | None = inputs.encoder
        trained = None
        if spec.verifier:
            trained, network = own_network(spec.verifier, source, held_out, where)
        fitted = fit_detector(spec, probe, training.examples, held_out, network)
        detector = fitted.detector
        rescale(detector, good, scenes)
        if classifier and choice.is_tuned and isinstance(detector, Tunable):
            _tune_on_fgsm(detector, classifier, held_out, settings, seed)

        if new and not independent:
            new = new.take(new_scenes(detector, new, new.labels, needed))
        parts = _calibrating(detector, good, scenes, rows, new)
        seen = Observed.of(parts, len(classes), reads_model=reads)
        guard = guard_of(
            record.name,
            fitted,
            classifier,
            seen,
            source,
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
    if record.caveat:
        logger.warning("%s %s", record.name, record.caveat)
    return guard.header.held_out
