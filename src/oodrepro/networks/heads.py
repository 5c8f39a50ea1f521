"""Heads that replace a backbone's single linear layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodrepro.networks.backbone import scaled

_HIDDEN = 512


def is_class(labels: Tensor, classes: int) -> Tensor:
    """A mask, since on a GPU the repeatable forms of `gather` and `scatter` have to sort."""
    return labels[:, None] == torch.arange(classes, device=labels.device)


def dropout_head(features: int, classes: int, width: float, dropout: float) -> nn.Sequential:
    """Two hidden layers, each followed by dropout."""
    hidden = scaled(_HIDDEN, width)
    return nn.Sequential(
        *(nn.Linear(features, hidden), nn.ReLU(), nn.Dropout(dropout)),
        *(nn.Linear(hidden, hidden), nn.ReLU(), nn.Dropout(dropout)),
        nn.Linear(hidden, classes),
    )


class WordRegressor(nn.Module):
    """Predicts the word vector of the label under one embedding."""

    words: Tensor

    def __init__(self, features: int, hidden: int, words: Tensor) -> None:
        super().__init__()
        self.register_buffer("words", functional.normalize(words))
        self.regress = nn.Sequential(
            nn.Linear(features, hidden), nn.ReLU(), nn.Linear(hidden, words.shape[1])
        )

    def forward(self, features: Tensor) -> Tensor:
        """The cosine between the prediction and each class's word."""
        return functional.normalize(self.regress(features).float()) @ self.words.T


class SemanticHead(nn.Module):
    """One regressor per word embedding. A class's score is the sum of its cosines."""

    def __init__(self, features: int, width: float, embeddings: Sequence[Tensor]) -> None:
        super().__init__()
        hidden = scaled(_HIDDEN, width)
        self.regressors = nn.ModuleList(WordRegressor(features, hidden, e) for e in embeddings)

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([regressor(features) for regressor in self.regressors]).sum(0)

    def squared_norm(self, features: Tensor) -> Tensor:
        outputs = [regressor.get_submodule("regress")(features) for regressor in self.regressors]
        return torch.cat(outputs, dim=1).square().sum(1)
