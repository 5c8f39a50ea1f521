"""Train one network."""

import logging
import time

import torch

from oodrepro.config.specs import NetworkSpec
from oodrepro.data.images import ImageSet, load_data_record, load_image_set
from oodrepro.data.splits import train_and_held_out
from oodrepro.layout import Layout
from oodrepro.provenance import NetworkRecord
from oodrepro.runtime import as_tensor, environment, has_native_bfloat16
from oodrepro.storage import digest, fingerprint
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.training.loop import train
from oodrepro.training.networks import build_network, save_network
from oodrepro.training.objective import Examples

logger = logging.getLogger(__name__)


def as_examples(image_set: ImageSet) -> Examples:
    return Examples(as_tensor(image_set.images), torch.from_numpy(image_set.labels))


def training_examples(spec: NetworkSpec, layout: Layout) -> tuple[Examples, Examples]:
    """The images that a network trains on, and the held-out slice."""
    whole = load_image_set(layout.images(spec.in_dist, "train"))
    fit, held_out = train_and_held_out(spec.in_dist, len(whole), spec.held_out, spec.train)
    return as_examples(whole.take(fit)), as_examples(whole.take(held_out))


def run(spec: NetworkSpec, layout: Layout, device: torch.device) -> None:
    started = time.perf_counter()
    data = load_data_record(layout.images(spec.in_dist, "train"))
    fit, held_out = training_examples(spec, layout)
    classes = int(max(fit.targets.max(), held_out.targets.max())) + 1
    network = build_network(spec, classes, device)
    path = layout.weights(spec)
    checkpoint = Checkpoint(path.with_suffix(".checkpoint"), digest([spec.key, data.fingerprint]))
    losses = train(network, fit, checkpoint)
    figures = network.assess(held_out)
    record = NetworkRecord(
        name=spec.name,
        backbone=spec.backbone,
        seed=spec.seed,
        classes=classes,
        recipe=spec.recipe.model_dump(mode="json"),
        options=spec.options,
        data=data,
        trained_on=len(fit.images),
        fingerprint=fingerprint(*(t.cpu().numpy() for t in network.state_dict().values())),
        loss_curve=[round(loss, 5) for loss in losses],
        held_out=figures,
        seconds=round(time.perf_counter() - started, 1),
        environment=environment(device, bfloat16=has_native_bfloat16(device)),
    )
    save_network(path, network, record)
    checkpoint.path.unlink()
    logger.info("held out: %s", ", ".join(f"{name} {v:.4g}" for name, v in figures.items()))
