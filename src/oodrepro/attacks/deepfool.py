"""DeepFool (Moosavi-Dezfooli et al., 2016) for a whole batch at once."""

import math

import torch
import torchattacks.attack
from torch import Tensor, nn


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
                active = active[self.get_logits(images[active]).argmax(1) == labels[active]]
            if not len(active):
                break
            step = self._step_to_nearest_boundary(images[active], labels[active])
            images[active] = (images[active] + (1 + self.overshoot) * step).clamp(0, 1)
        return images

    def _step_to_nearest_boundary(self, images: Tensor, labels: Tensor) -> Tensor:
        logits = self.get_logits(images.requires_grad_())
        classes = logits.shape[1]
        rows = torch.arange(len(images), device=images.device)
        nearest = images.new_full((len(images),), math.inf)
        step = torch.zeros_like(images)
        for offset in range(1, classes):
            margin = logits[rows, (labels + offset) % classes] - logits[rows, labels]
            (normal,) = torch.autograd.grad(margin.sum(), images, retain_graph=True)
            length = normal.square().sum(dim=(1, 2, 3)).sqrt()
            distance = margin.detach().abs() / length
            # A zero gradient gives an infinite or NaN distance, which is never the nearest.
            closer = distance < nearest
            # Indexing by the mask would make the host wait for a GPU once per class.
            nearest = distance.where(closer, nearest)
            to_boundary = normal * (distance / length).view(-1, 1, 1, 1)
            step = to_boundary.where(closer.view(-1, 1, 1, 1), step)
        return step
