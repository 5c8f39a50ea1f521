"""A network's weights, with its spec and the record of its training."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.config.specs import NetworkSpec, TrainingSpec
from oodrepro.core.provenance import NetworkRecord
from oodrepro.core.storage import DamagedFileError
from oodrepro.formats import v1
from oodrepro.networks.model import state_fingerprint
from oodrepro.training.networks import build_network, frozen
from oodrepro.training.objective import Objective


def save_weights(
    path: Path, spec: NetworkSpec, record: NetworkRecord, tensors: Mapping[str, Tensor]
) -> None:
    header = {"spec": spec.model_dump(mode="json"), "record": record.model_dump()}
    save_tensors(path, "weights", header, tensors)


def load_network(path: Path, device: torch.device) -> Objective:
    """A network that was trained here, frozen for use."""
    header, tensors = load_tensors(path, "weights")
    spec, record = TrainingSpec(**header["spec"]), header["record"]
    if "checksum" not in header and not all(map(v1.is_plausible, tensors.values())):
        raise DamagedFileError(path, "it holds absurd numbers")
    # The fingerprint follows the order of the layers, so by itself it proves no damage.
    if "checksum" not in header and any(map(v1.repeated_values, tensors.values())):
        network = build_network(spec, record["classes"], device)
        network.load_state_dict(tensors)
        if state_fingerprint(network) != record["fingerprint"]:
            raise DamagedFileError(path, "its weights are not those that were trained")
    return frozen(spec, record["classes"], tensors, device)
