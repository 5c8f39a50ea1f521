"""A classifier that regresses several word vectors of its label (Shalev et al., 2018)."""

from pathlib import Path

import torch
from torch import Tensor

from oodrepro.config.specs import TrainingSpec
from oodrepro.data.word_vectors import label_vectors
from oodrepro.networks.heads import SemanticHead, is_class
from oodrepro.training.classification import Classifier


class SemanticClassifier(Classifier):
    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        files = [Path(file) for file in spec.options["word_vectors"]]
        embeddings = [torch.from_numpy(table) for table in label_vectors(spec.in_dist, files)]
        self.heads = len(embeddings)
        self.backbone.head = SemanticHead(self.backbone.features, spec.recipe.width, embeddings)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        """The cosine distance (1 - cos) / 2 to the label's word, summed over the heads."""
        cosines: Tensor = self(images).where(is_class(targets, self.classes), 0).sum(1)
        return (self.heads - cosines.float().mean()) / 2
