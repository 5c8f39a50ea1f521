"""Write a guard to its file, and read it back."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from oodrepro.adapters.hub.encoder import encoder_address
from oodrepro.adapters.own import ModelSource
from oodrepro.adapters.reading import ModelReading
from oodrepro.adapters.tapped import TappedModel
from oodrepro.compute.runtime import choose_device
from oodrepro.core.errors import UserError
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Location
from oodrepro.detectors.base import readers_of
from oodrepro.detectors.probe import Probe
from oodrepro.formats import v1
from oodrepro.formats.detectors import (
    Saved,
    load_detector,
    load_detector_header,
    refusal,
    refusing_damage,
    save_detector,
)
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.identity import is_its_model, score_test_cards, scores_alike
from oodrepro.guard.noise import warn_of_noise
from oodrepro.guard.own_detector import MethodSource, address_of
from oodrepro.guard.own_model import open_model
from oodrepro.guard.record import Guard, VerifierHeader
from oodrepro.guard.verdicts import judge, shaped


def write_guard(path: Path, guard: Guard) -> None:
    beside = guard.calibration.tensors()
    if guard.sketches is not None:
        beside["sketches"] = torch.from_numpy(guard.sketches)
    if guard.thumbnails is not None:
        beside["thumbnails"] = guard.thumbnails
    save_detector(path, guard.header, Saved(guard.detector, guard.weights, beside))


def _reading(header: VerifierHeader, class_map: Location | None) -> ModelReading:
    """A guard that reads no model's insides may check another model than its first."""
    stored = header.reading
    asked = stored if class_map is None else ModelReading.asked(Classes(header.classes), class_map)
    if header.model_fingerprint is None:
        return ModelReading(class_map=asked.class_map)
    if asked.class_map != stored.class_map:
        raise UserError(f"The guard was not fitted with {class_map}. Leave that out.")
    return stored


def _probe(path: Path, header: VerifierHeader, model: TappedModel | None) -> Probe:
    if header.model_fingerprint is None:
        return Probe()
    with refusing_damage(path):
        if not (model and tuple(model.shape) == header.shape and is_its_model(header, model)):
            raise UserError(
                f"{path} works only with the model that it was fitted with, at {header.shape}. "
                "Give that model, or fit the default guard, which needs none."
            )
        return Probe(model, readers_of([header.spec]))


def _try_out(path: Path, guard: Guard, device: torch.device) -> None:
    """What the checksum cannot show: other code, or damage to a file that has none."""
    header = guard.header
    if header.test_card_scores is None:
        card = Image.radial_gradient("L").convert("RGB")
        if not np.isfinite(judge(guard, [shaped(guard, card)], [0])[0].score):
            raise refusal(path)
        return
    now = score_test_cards(guard.detector, header.shape, device)
    if not scores_alike(now, np.array(header.test_card_scores), guard.calibration.given.scores):
        whose = "model or the detector" if header.plugin else "model"
        raise UserError(
            f"The {whose} gives other outputs than when {path} was fitted, so its "
            "p-values do not hold. Give the same code, or fit again."
        )


def _is_blind_to_the_dark(guard: Guard) -> bool:
    if "depth" in guard.header.model_fields_set:
        return False
    dark = [shaped(guard, Image.fromarray(each)) for each in v1.dark_images(guard.shape)]
    return any(verdict.accepted for verdict in judge(guard, dark, None))


def read_guard(
    path: Location,
    model: ModelSource | None = None,
    *,
    size: int | None = None,
    class_map: Location | None = None,
    detector: MethodSource | None = None,
    encoder: Location | None = None,
    accept: float | None = None,
    device: str = "auto",
) -> Guard:
    """The options are those of `Verifier`."""
    path, code = Path(path), None if detector is None else address_of(detector)
    header = load_detector_header(path, VerifierHeader, code)
    if encoder is not None:
        if not header.spec.encoder:
            raise UserError(f"{path} has no pretrained encoder. Leave out --encoder.")
        header.spec.settings["encoder"] = encoder_address(encoder)
    where, reading, opened = choose_device(device), _reading(header, class_map), None
    if model is not None:
        opened = open_model(
            model, Classes(header.classes), size, header.model_shape, where, reading
        )
    loaded, weights, beside = load_detector(path, header, _probe(path, header, opened), where)
    with refusing_damage(path):
        guard = Guard(
            header,
            loaded,
            Calibration.stored(beside, header.spec.settings["keep"], header.by_class),
            weights,
            beside["sketches"].numpy() if "sketches" in beside else None,
            beside.get("thumbnails"),
            opened,
            header.depth,
        )
        _try_out(path, guard, where)
        guard = replace(guard, depth={}) if _is_blind_to_the_dark(guard) else guard
    if accept is not None:
        guard = replace(guard, calibration=guard.calibration.keeping(accept))
        guard.calibration.given.require_usable(header.classes)
        if accept > header.spec.settings["keep"]:
            warn_of_noise(guard)
    return guard
