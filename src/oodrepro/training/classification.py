"""Classifiers, and the plain cross-entropy that trains most of them."""

from torch import Tensor
from torch.nn import functional

from oodrepro.config.specs import NetworkSpec
from oodrepro.models.backbones import build_backbone
from oodrepro.runtime import as_input, map_batches
from oodrepro.training.objective import Examples, Objective

_IMAGES_FOR_COLOUR_STATISTICS = 5000


class Classifier(Objective):
    """A backbone trained by cross-entropy. Subclasses change the head or the loss."""

    def __init__(self, spec: NetworkSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.backbone = build_backbone(spec.backbone, classes, spec.recipe.width)

    def forward(self, images: Tensor) -> Tensor:
        """One score per class; the largest is the prediction."""
        logits: Tensor = self.backbone(images)
        return logits

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(self(images), targets)

    def before_training(self, train: Examples) -> None:
        self.backbone.normalise.fit(as_input(train.images[:_IMAGES_FOR_COLOUR_STATISTICS]))

    def assess(self, held_out: Examples) -> dict[str, float]:
        predicted = map_batches(self, self.device, held_out.images).argmax(1)
        return {"accuracy": 100 * (predicted == held_out.targets).double().mean().item()}
