"""DeepFool (Moosavi-Dezfooli et al., 2016) for a whole batch at once."""

import math
from collections.abc import Callable

import torch
import torchattacks.attack
from torch import Tensor, nn

# A copy costs a forward pass, so it has to spare many backward ones.
_CLASSES_PER_COPY = 10


class BatchedDeepFool(torchattacks.attack.Attack):  # type: ignore[misc]
    """Gives the images of `torchattacks.DeepFool`, which loops over them one by one.

    Like it, this uses every class, overshoots and clips at every step, and leaves an image alone
    once it is misclassified.
    """

    def __init__(self, model: nn.Module, steps: int = 50, overshoot: float = 0.02) -> None:
        super().__init__("BatchedDeepFool", model)
        self.steps = steps
        self.overshoot = overshoot

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        images, labels = images.detach().clone().to(self.device), labels.to(self.device)
        active = torch.arange(len(images), device=self.device)
        for _ in range(self.steps):
            with torch.no_grad():
                logits = self.get_logits(images[active])
            active = active[logits.argmax(1) == labels[active]]
            if not len(active):
                break
            # The last few images take most steps. Copies of them refill the batch.
            copies = max(1, min(len(images) // len(active), logits.shape[1] // _CLASSES_PER_COPY))
            before = images[active]
            step = step_to_nearest_boundary(self.get_logits, before, labels[active], copies)
            images[active] = after = (before + (1 + self.overshoot) * step).clamp(0, 1)
            # On the boundary a step rounds to nothing, and so would each of the remaining ones.
            active = active[(after != before).flatten(1).any(1)]
            if not len(active):
                break
        return images


def step_to_nearest_boundary(
    model: Callable[[Tensor], Tensor], images: Tensor, labels: Tensor, copies: int
) -> Tensor:
    """Each copy of the images searches its own share of the classes."""
    count = len(images)
    images, labels = torch.cat([images] * copies), labels.repeat(copies)
    logits = model(images.requires_grad_())
    classes = logits.shape[1]
    rows = torch.arange(len(images), device=images.device)
    share = math.ceil((classes - 1) / copies)
    nearest = images.new_full((len(images),), math.inf)
    step = torch.zeros_like(images)
    for turn in range(1, share + 1):
        offsets = (rows // count * share + turn).clamp_max(classes - 1)
        margin = logits[rows, (labels + offsets) % classes] - logits[rows, labels]
        (normal,) = torch.autograd.grad(margin.sum(), images, retain_graph=True)
        length = normal.square().sum(dim=(1, 2, 3)).sqrt()
        distance = margin.detach().abs() / length
        # A zero gradient gives an infinite or NaN distance, which is never the nearest.
        closer = distance < nearest
        # Indexing by the mask would make the host wait for a GPU once per class.
        nearest = distance.where(closer, nearest)
        to_boundary = normal * (distance / length).view(-1, 1, 1, 1)
        step = to_boundary.where(closer.view(-1, 1, 1, 1), step)
    return step[nearest.view(copies, count).argmin(0) * count + rows[:count]]
