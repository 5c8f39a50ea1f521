"""A network from its spec: new, or frozen with its weights."""

from collections.abc import Mapping
from pkgutil import resolve_name

import torch
from torch import Tensor

from oodrepro.compute.runtime import seed_on
from oodrepro.config.specs import TrainingSpec
from oodrepro.core.errors import UserError, unknown
from oodrepro.methods.networks import NETWORKS
from oodrepro.networks.folding import freeze
from oodrepro.training.objective import Objective


def build_network(spec: TrainingSpec, classes: int, device: torch.device) -> Objective:
    if spec.name not in NETWORKS:
        raise UserError(unknown("network", spec.name, NETWORKS))
    # By its name, so that a stored spec cannot choose the code that runs.
    objective = resolve_name(f"oodrepro.training.{NETWORKS[spec.name].objective}")
    seed_on(device, spec.seed)
    network: Objective = objective(spec, classes)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def frozen(
    spec: TrainingSpec, classes: int, tensors: Mapping[str, Tensor], device: torch.device
) -> Objective:
    network = build_network(spec, classes, device)
    network.load_state_dict(tensors)
    freeze(network, device)
    return network
