"""FGSM, BIM, DeepFool and CW, untargeted, keeping only what really fools the classifier."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torchattacks
from torch import Tensor, nn

from oodrepro.attacks.deepfool import BatchedDeepFool
from oodrepro.compute.runtime import as_input, batch_size, each_batch, map_batches, round_to_8_bits
from oodrepro.config.attacks import AttackSettings, Bim, CarliniWagner, DeepFool, Fgsm
from oodrepro.core.errors import UserError
from oodrepro.core.progress import progress


class _TowardsImages(torch.autograd.Function):
    """CW calls `backward`, which would fill the `grad` of weights that a user's function holds."""

    @staticmethod
    def forward(ctx: Any, images: Tensor, model: nn.Module) -> Tensor:
        with torch.enable_grad():
            ctx.images = images.detach().requires_grad_()
            logits: Tensor = model(ctx.images)
        ctx.logits = logits
        return logits.detach()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return torch.autograd.grad(ctx.logits, ctx.images, gradients)[0], None


class NonNegativeLogits(nn.Module):
    """torchattacks' CW floors logits at zero, and finds nothing to attack below that."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = _TowardsImages.apply(images, self.model)
        shifted = logits - logits.detach().amin(dim=1, keepdim=True)
        # Of two classes, the only rival would sit on the floor and get no gradient.
        return shifted + 1 if logits.shape[1] == 2 else shifted


class Unsaturated(nn.Module):
    """Shifts the labels' logits to even odds, for attacks that use only the gradient's sign.

    The cross-entropy gradient keeps its direction. Without this it underflows for a confident
    classifier, and FGSM returns the clean image.
    """

    def __init__(self, model: nn.Module, labels: Tensor) -> None:
        super().__init__()
        self.model = model
        self.labels = labels[:, None]

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)
        with torch.no_grad():
            others = logits.scatter(1, self.labels, -math.inf).logsumexp(dim=1, keepdim=True)
            shift = others - logits.gather(1, self.labels)
        return logits.scatter_add(1, self.labels, shift)


class AttackedImages(NamedTuple):
    """The correctly classified images, and the attack's attempt on each."""

    clean: Tensor
    attempts: Tensor
    fooled: Tensor
    fooled_at_8_bits: Tensor


def _configure(
    settings: AttackSettings, model: nn.Module, labels: Tensor
) -> Callable[[Tensor, Tensor], Tensor]:
    attack: Callable[[Tensor, Tensor], Tensor]
    # torchattacks switches the module that it is given back to the mode that it had.
    unsaturated = Unsaturated(model, labels).eval()
    match settings:
        case Fgsm(step=step):
            attack = torchattacks.FGSM(unsaturated, eps=step)
        case Bim(step=step, steps=steps):
            attack = torchattacks.BIM(unsaturated, eps=step * steps, alpha=step, steps=steps)
        case DeepFool(steps=steps, overshoot=overshoot, batched=batched):
            attack = (BatchedDeepFool if batched else torchattacks.DeepFool)(
                model, steps, overshoot
            )
        case CarliniWagner(c=c, steps=steps, learning_rate=rate):
            attack = torchattacks.CW(NonNegativeLogits(model).eval(), c=c, steps=steps, lr=rate)
    return attack


def run_attack(
    settings: AttackSettings, model: nn.Module, images: Tensor, labels: Tensor
) -> AttackedImages:
    """Attack the images that `model` gets right. The model is left frozen, in evaluation mode."""
    images, labels = as_input(images).float(), labels.long()
    if not ((images >= 0) & (images <= 1)).all():
        raise UserError("Attacks need pixels in [0, 1]. Normalise inside the model instead.")
    model.eval().requires_grad_(False)
    device = next(model.parameters()).device

    def predict(x: Tensor) -> Tensor:
        return map_batches(model, device, x).argmax(1)

    correct = predict(images) == labels
    if not correct.any():
        raise UserError("The classifier gets no image right, so none can be attacked. Train it.")
    images, labels = images[correct], labels[correct]
    fixed = settings.batch_size if isinstance(settings, CarliniWagner) else None
    size = fixed or batch_size(device, images)

    @torch.enable_grad()
    def attempt(x: Tensor, y: Tensor) -> Tensor:
        return _configure(settings, model, y)(x, y).cpu()

    parts = each_batch(attempt, device, images, labels, size=size, divisible=not fixed)
    attempts = torch.cat([*progress(parts, type(settings).__name__, -(-len(images) // size))])
    # A zero gradient makes torchattacks' DeepFool return NaN. That is a failure like any other.
    broken = ~attempts.isfinite().flatten(1).all(1)
    attempts[broken] = images[broken]
    # No attack says when it failed, so success is judged as scoring will see the stored image.
    rounded = round_to_8_bits(attempts)
    return AttackedImages(images, attempts, predict(attempts) != labels, predict(rounded) != labels)
