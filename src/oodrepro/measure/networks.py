"""Train a network, or take note of one that was trained elsewhere."""

import time
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from oodrepro.compute.runtime import environment, has_native_bfloat16, map_batches
from oodrepro.config.specs import TrainingSpec
from oodrepro.core.provenance import OWN, DataRecord, NetworkRecord
from oodrepro.core.storage import fingerprint
from oodrepro.networks.model import Model, state_fingerprint, test_cards
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.training.loop import train
from oodrepro.training.networks import build_network
from oodrepro.training.objective import Examples


class Trained(NamedTuple):
    record: NetworkRecord
    # From before the network is frozen.
    weights: dict[str, Tensor]


def train_network(
    spec: TrainingSpec,
    classes: int,
    data: DataRecord,
    fit: Examples,
    held_out: Examples,
    device: torch.device,
    checkpoint: Checkpoint | None = None,
    *,
    compiled: bool = False,
) -> Trained:
    started, network = time.perf_counter(), build_network(spec, classes, device)
    losses = train(network, fit, checkpoint, compiled=compiled)
    record = NetworkRecord(
        **spec.model_dump(mode="json", include={"name", "backbone", "seed", "recipe", "options"}),
        classes=classes,
        data=data,
        trained_on=len(fit.images),
        held_out=network.assess(held_out),
        fingerprint=state_fingerprint(network),
        loss_curve=[round(loss, 5) for loss in losses],
        seconds=round(checkpoint.seconds() if checkpoint else time.perf_counter() - started, 1),
        environment=environment(device, bfloat16=has_native_bfloat16(device)),
    )
    return Trained(record, network.state_dict())


def identity(model: Model) -> dict[str, Any]:
    """Of a user's model. Its head counts too, since a plain function shows no other weights."""
    weights = np.frombuffer(model.fingerprint().encode(), np.uint8)
    head = (tensor.cpu().numpy() for tensor in model.head.state_dict().values())
    # Enough of them to tell two models apart.
    logits = map_batches(model, model.device, test_cards(model.shape))[:, :10]
    answers = tuple(float(f"{logit:.5g}") for logit in logits.flatten())
    return {"fingerprint": fingerprint(weights, *head), "answers": answers}


def adopted_record(model: Model, accuracy: float, **fields: Any) -> NetworkRecord:
    """A user's classifier, unless `fields` say otherwise."""
    untrained = {"recipe": {}, "trained_on": 0, "loss_curve": [], "seconds": 0}
    own = {"name": OWN, "classes": model.classes, "environment": environment(model.device)}
    return NetworkRecord.model_validate(
        untrained | own | fields | {"held_out": {"accuracy": accuracy}}
    )
