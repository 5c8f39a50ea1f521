"""A calibrated detector in one file: its method's name, its settings, tensors and a checksum."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.runtime import kept_random_state
from oodrepro.compute.tensor_files import load_tensors, matches_checksum, save_tensors
from oodrepro.config.specs import MethodSpec
from oodrepro.core.errors import UserError, explain
from oodrepro.core.provenance import Record
from oodrepro.core.storage import DamagedFileError, load_tensor_header
from oodrepro.detectors.base import Detector, build_detector
from oodrepro.detectors.probe import Probe
from oodrepro.formats import v1
from oodrepro.methods.own import class_of
from oodrepro.methods.records import METHODS
from oodrepro.training.networks import frozen


class DetectorHeader(Record):
    method: str
    spec: MethodSpec
    classes: list[str]
    # The class name of a user's detector, only to tell them which one to name.
    plugin: str | None = None
    reading: ModelReading = ModelReading()


class Saved(NamedTuple):
    detector: Detector
    # Of its own network, from before that was frozen.
    weights: Mapping[str, Tensor]
    # What makes a guard of it.
    beside: Mapping[str, Tensor]


H = TypeVar("H", bound=DetectorHeader)


def refusal(path: Path) -> UserError:
    if not path.is_file():
        cause = "is not a file" if path.exists() else "does not exist"
        return UserError(f"{path} {cause}. Name a guard that `oodrepro fit` wrote.")
    return UserError(
        f"{path} is not a valid guard. Name a file that `oodrepro fit` wrote, "
        "or copy it anew if it was damaged."
    )


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Whatever a file's contents can make go wrong becomes one short error."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DamagedFileError) or explain(error) is None:
            raise refusal(path) from error
        raise


def save_detector(path: Path, header: DetectorHeader, saved: Saved) -> None:
    fields = header.model_dump(mode="json")
    spec = fields["spec"]
    del spec["detector"]
    if code := spec["settings"].pop("code", None):
        fields["plugin"] = code.rpartition(":")[2]
    if spec["verifier"]:
        del spec["verifier"]["objective"]
    # Copied, since safetensors refuses a tensor that is held twice.
    tensors = {f"learned.{name}": t.clone() for name, t in saved.detector.state().items()}
    tensors |= {f"network.{name}": tensor for name, tensor in saved.weights.items()}
    tensors |= {name: tensor.clone() for name, tensor in saved.beside.items()}
    save_tensors(path, "verifier", {"verifier": fields}, tensors)


def _name_the_code(path: Path, fields: dict[str, Any], code: str | None) -> None:
    spec = fields["spec"]
    if plugin := fields.get("plugin"):
        if code is None:
            raise UserError(
                f"{path} was fitted with your own detector, and a file never chooses code to run. "
                f"Name it again, as --detector file.py:{plugin}."
            )
        spec["detector"] = class_of(spec["settings"])
        spec["settings"]["code"] = code
    else:
        method = METHODS[fields["method"]]
        if code is not None:
            raise UserError(f"{path} holds {method.name}, which is built in. Name no detector.")
        detector = method.under_lee if "protocol" in spec["settings"] else method.detector
        spec["detector"] = f"oodrepro.detectors.{detector}"
    if spec["verifier"]:
        spec["verifier"]["objective"] = ""


def load_detector_header(path: Path, kind: type[H], code: str | None = None) -> H:
    """A file chooses no code: our classes are found by name, and a user's is given as `code`."""
    if not path.is_file() or (sealed := matches_checksum(path)) is False:
        raise refusal(path)
    with refusing_damage(path):
        stored = load_tensor_header(path, "verifier")
        # Anything more is a checksum that can no longer be read.
        if not sealed and stored.keys() != {"verifier"}:
            raise refusal(path)
        v1.upgrade_header(stored["verifier"])
        _name_the_code(path, stored["verifier"], code)
        return kind(**stored["verifier"])


def fields_in(path: Path) -> dict[str, Any]:
    """The header as it is stored, before any check."""
    if not path.is_file():
        raise refusal(path)
    with refusing_damage(path):
        return dict(load_tensor_header(path, "verifier")["verifier"])


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def load_detector(path: Path, header: DetectorHeader, probe: Probe, device: torch.device) -> Saved:
    spec = header.spec
    encoder = load_encoder(spec.encoder, device) if spec.encoder else None
    network: nn.Module | None = encoder
    with refusing_damage(path):
        stored, tensors = load_tensors(path, "verifier")
        tensors = v1.upgraded_tensors(tensors, encoder)
        if not (
            "checksum" in stored or v1.makes_sense(spec.settings["keep"], header.classes, tensors)
        ):
            raise refusal(path)
        weights = _under("network.", tensors)
        if spec.verifier:
            with kept_random_state(device):
                network = frozen(spec.verifier, len(header.classes), weights, device)
        detector = build_detector(spec, probe, network).restore(_under("learned.", tensors))
        return Saved(detector, weights, {name: t for name, t in tensors.items() if "." not in name})
