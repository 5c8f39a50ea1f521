"""The one training loop."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from oodrepro.compute.replay import Replayed
from oodrepro.compute.runtime import as_input, has_native_bfloat16, seed_on
from oodrepro.compute.stored import StoredTensor
from oodrepro.config.base import Recipe
from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress
from oodrepro.training.augment import augment
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.training.objective import Examples, Objective

logger = logging.getLogger(__name__)

WARM_UP_SHARE = 0.2
MOMENTUM = 0.9
# A stored set with more values than this is read batch by batch.
_MOST_VALUES_LOADED = 10**8

Loss = Callable[[Tensor, Tensor], Tensor]


def seed_stage(device: torch.device, seed: int, stage: int) -> None:
    """Give each epoch a random stream of its own, so that resuming needs no generator state."""
    seed_on(device, int(np.random.SeedSequence([seed, stage]).generate_state(1)[0]))


def learning_rate(recipe: Recipe, done: float) -> float:
    """The rate once the share `done` of all steps has been taken."""
    if recipe.schedule == "one_cycle":
        return recipe.learning_rate * min(done / WARM_UP_SHARE, (1 - done) / (1 - WARM_UP_SHARE))
    return recipe.learning_rate / recipe.divisor ** sum(done >= m for m in recipe.milestones)


def make_optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "adam":
        return torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)
    nesterov = recipe.optimiser == "nesterov"
    return torch.optim.SGD(
        model.parameters(), rate, MOMENTUM, weight_decay=decay, nesterov=nesterov, fused=True
    )


def backpropagate(
    objective: Objective, images: Tensor, targets: Tensor, loss_of: Loss | None = None
) -> Tensor:
    """Leave one batch's gradients on the parameters, without waiting for the device."""
    recipe, device = objective.spec.recipe, images.device
    inputs = as_input(augment(as_input(images), recipe))
    objective.zero_grad()
    with (
        torch.autocast(device.type, torch.bfloat16)
        if has_native_bfloat16(device)
        else nullcontext()
    ):
        loss = (loss_of or objective.loss)(inputs, targets)
    torch.autograd.backward(loss)
    if recipe.clip_norm:
        nn.utils.clip_grad_norm_(objective.parameters(), recipe.clip_norm)
    return loss.detach()


def train(
    objective: Objective,
    examples: Examples,
    checkpoint: Checkpoint | None = None,
    *,
    compiled: bool = False,
) -> list[float]:
    """Train `objective` on its own device, leave it frozen, and return each epoch's mean loss."""
    spec, device = objective.spec, objective.device
    recipe = spec.recipe
    label = " ".join(filter(None, (spec.in_dist, spec.backbone, spec.name)))
    seed_stage(device, spec.seed, 0)
    optimiser = make_optimiser(objective, recipe)
    losses = checkpoint.restore(objective, optimiser) if checkpoint else []
    if not losses:
        objective.before_training(examples)
    examples = objective.eval().encode(examples)
    images, targets = examples.images, examples.targets.to(device)
    if not isinstance(images, StoredTensor) or images.numel() <= _MOST_VALUES_LOADED:
        images = images.to(device)
    size = min(recipe.batch_size, len(images))
    steps = len(images) // size
    loss_of = torch.compile(objective.loss) if compiled else None
    one_pass: Loss = partial(backpropagate, objective, loss_of=loss_of)
    if device.type == "cuda" and objective.is_replayable:
        one_pass = Replayed(one_pass, objective.parameters())

    objective.train()
    for epoch in range(len(losses), recipe.epochs):
        started = time.perf_counter()
        seed_stage(device, spec.seed, 1 + epoch)
        order = torch.randperm(len(images), device=device)[: steps * size].view(steps, size)
        total = torch.zeros((), device=device)
        for step in progress(range(steps), f"{label} {epoch + 1}/{recipe.epochs}"):
            done = (epoch + (step + 0.5) / steps) / recipe.epochs
            optimiser.param_groups[0]["lr"] = learning_rate(recipe, done)
            batch = order[step]
            total += one_pass(images[batch].to(device), targets[batch])
            optimiser.step()
            objective.after_step(optimiser)
        losses.append(total.item() / steps)
        _refuse_divergence(objective, label, losses)
        if checkpoint:
            checkpoint.save(objective, optimiser, losses)
        speed = steps * size / (time.perf_counter() - started)
        logger.info(
            "%s: epoch %d/%d, loss %.4f, %.0f images/s",
            *(label, epoch + 1, recipe.epochs, losses[-1], speed),
        )

    objective.zero_grad()
    objective.eval()
    seed_stage(device, spec.seed, 1 + recipe.epochs)
    objective.after_training(examples)
    objective.requires_grad_(False)
    return losses


def _refuse_divergence(objective: Objective, label: str, losses: list[float]) -> None:
    # The last step of an epoch can ruin the weights after its loss was read.
    if math.isfinite(losses[-1]) and all(p.isfinite().all() for p in objective.parameters()):
        return
    recipe = objective.spec.recipe
    raise UserError(
        f"Training of {label} diverged in epoch {len(losses)}: the loss or the weights are no "
        f"longer finite. Lower its learning_rate (now {recipe.learning_rate:g})"
        + ("." if recipe.clip_norm else " or set its clip_norm.")
    )
