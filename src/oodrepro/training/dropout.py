"""A cross-entropy classifier with dropout in its head, for MC dropout."""

from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.heads import dropout_head
from oodrepro.training.classification import Classifier


class DropoutClassifier(Classifier):
    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.backbone.head = dropout_head(
            self.backbone.features, classes, spec.recipe.width, spec.options["dropout"]
        )
