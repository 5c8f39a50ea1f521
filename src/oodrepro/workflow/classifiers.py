"""The `Model` that a spec stands for: trained here, released, or a user's."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from oodrepro.adapters.opening import opened
from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.compute.tensor_files import load_tensors
from oodrepro.config.specs import AnyNetwork, OwnModelSpec, ReleasedSpec
from oodrepro.core.errors import UserError, unknown
from oodrepro.data import limits
from oodrepro.data.catalogue import SETS
from oodrepro.data.class_names import DIGITS, class_names
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.formats.weights import load_network
from oodrepro.measure.networks import identity
from oodrepro.networks.folding import freeze
from oodrepro.networks.model import Model
from oodrepro.networks.released import ReleasedModel, load_released
from oodrepro.workflow.layout import Layout

_LARGEST_CHECKPOINT = 10**9


def read_released(spec: ReleasedSpec, layout: Layout) -> ReleasedModel:
    path = layout.released(spec)
    limits.require_within(path.stat().st_size, _LARGEST_CHECKPOINT, "bytes", path)
    model = ReleasedModel(spec.backbone, SETS[spec.in_dist].classes)
    load_released(model.backbone, spec.backbone, path)
    return model


def released_model(
    spec: ReleasedSpec, tensors: Mapping[str, Tensor], device: torch.device
) -> Model:
    model = ReleasedModel(spec.backbone, SETS[spec.in_dist].classes)
    model.load_state_dict(tensors)
    freeze(model, device)
    return model


def own_model(in_dist: str, options: Mapping[str, Any]) -> Model:
    # Code that builds it with random weights must build the same in every job.
    torch.manual_seed(0)
    function, shape = OwnFunction(options["model"]), Shape(*options["shape"])
    class_map = {name: str(output) for name, output in options.get("class_map", {}).items()}
    names = [str(index) for index in range(SETS[in_dist].classes)]
    # Digits are called by their numbers.
    if (function.output_names or class_map) and class_names(in_dist) != DIGITS:
        names = list(class_names(in_dist))
    if strange := [name for name in class_map if name not in names]:
        raise UserError(unknown("class in class_map:", strange[0], names))
    reading = ModelReading(class_map=class_map, layers=options.get("layers"))
    return opened(function, shape, Classes(names), reading)


@isolated()
def identify_own(in_dist: str, options: Mapping[str, Any]) -> dict[str, Any]:
    return identity(own_model(in_dist, options))


def load_model(spec: AnyNetwork, layout: Layout, device: torch.device) -> Model:
    """Frozen for use. Loading seeds torch, so a user's detector draws the same in every run."""
    if isinstance(spec, ReleasedSpec):
        torch.manual_seed(spec.seed)
        return released_model(spec, load_tensors(layout.weights(spec), "weights")[1], device)
    if isinstance(spec, OwnModelSpec):
        model = own_model(spec.in_dist, spec.options)
        if identity(model)["fingerprint"] != spec.fingerprint:
            raise UserError(
                f"The weights of {spec.options['model']} have changed since this run began. "
                "Run it again, and have the code load the same weights every time."
            )
        torch.manual_seed(spec.seed)
        return model.to(device)
    network = load_network(layout.weights(spec), device)
    assert isinstance(network, Model)
    return network
