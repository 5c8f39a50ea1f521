"""Train one network, or check and record one that was trained elsewhere."""

import logging
from typing import Any

import torch

from oodrepro.config.checkpoints import ACCURACY
from oodrepro.config.specs import AnyNetwork, ReleasedSpec, TrainingSpec
from oodrepro.core.provenance import Environment
from oodrepro.core.storage import digest, sha256_of
from oodrepro.data.catalogue import SETS
from oodrepro.data.images import load_images
from oodrepro.formats.weights import save_weights
from oodrepro.measure.examples import as_examples, training_examples
from oodrepro.measure.networks import Trained, adopted_record, train_network
from oodrepro.networks.released import WrongCheckpointError
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.training.classification import accuracy
from oodrepro.workflow.classifiers import load_model, read_released, released_model
from oodrepro.workflow.layout import Layout

logger = logging.getLogger(__name__)

_IMAGES_FOR_THE_CHECK = 1000
# In points. On that many images, chance alone moves CIFAR-100's accuracy by 1.3.
_FAR = 5
# The same on every machine, so that slices measured on several of them share one classifier.
_TRAINED_ELSEWHERE = Environment(device="the authors'", precision="float32", threads=0, versions={})


def _released(spec: ReleasedSpec, layout: Layout, device: torch.device, **fields: Any) -> Trained:
    """Its weights are stored in our own form, if it is the classifier that it claims to be."""
    model, path = read_released(spec, layout), layout.released(spec)
    weights = model.state_dict()
    # It trained on the held-out slice too, so only test images can judge it.
    sample = load_images(layout.test_images(spec.in_dist))[0].take(slice(_IMAGES_FOR_THE_CHECK))
    measured = accuracy(released_model(spec, weights, device), as_examples(sample), device)
    if abs(measured - (published := ACCURACY[spec.in_dist, spec.backbone])) > _FAR:
        cause = f"it gets {measured:.1f}% of {len(sample):,} test images right"
        raise WrongCheckpointError(path, f"{cause}, and they publish {published}%")
    fields |= {"fingerprint": model.fingerprint(), "environment": _TRAINED_ELSEWHERE}
    fields["options"] |= {"sha256": sha256_of(path)}
    return Trained(adopted_record(model, measured, **fields), weights)


def run(spec: AnyNetwork, layout: Layout, device: torch.device, *, compiled: bool = False) -> None:
    images, data = load_images(layout.training_images(spec.in_dist))
    fit, held_out = training_examples(spec.in_dist, images, spec.held_out, spec.train, spec.seed)
    checkpoint = Checkpoint(layout.checkpoint(spec), digest([spec.key, data.fingerprint]))
    fields = spec.model_dump(exclude={"held_out"})
    if isinstance(spec, TrainingSpec):
        classes = SETS[spec.in_dist].classes
        made = train_network(
            spec, classes, data, fit, held_out, device, checkpoint, compiled=compiled
        )
    elif isinstance(spec, ReleasedSpec):
        made = _released(spec, layout, device, **fields, data=data)
    else:
        # No copy of a user's is stored, only the means to tell that it has changed.
        model = load_model(spec, layout, device)
        measured = accuracy(model, held_out, device)
        made = Trained(adopted_record(model, measured, **fields, data=data), {})
    save_weights(layout.weights(spec), spec, *made)
    checkpoint.path.unlink(missing_ok=True)
    figures = made.record.held_out.items()
    logger.info("held out: %s", ", ".join(f"{name} {value:.4g}" for name, value in figures))
