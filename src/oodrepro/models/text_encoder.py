"""The character-level CNN-RNN of Reed et al. (2016)."""

from torch import Tensor, nn

from oodrepro.models.backbone import scaled
from oodrepro.models.characters import ALPHABET

_CHARACTER_FEATURES = 32


class TextEncoder(nn.Module):
    """Three convolutions shorten the text, and a recurrent network's states are averaged."""

    def __init__(self, embedding: int, width: float) -> None:
        super().__init__()
        self.characters = nn.Embedding(len(ALPHABET), _CHARACTER_FEATURES, padding_idx=0)
        self.convolutions = nn.Sequential()
        inputs = _CHARACTER_FEATURES
        for published, pooling in ((384, 3), (512, 3), (256, 2)):
            outputs = scaled(published, width)
            self.convolutions.append(nn.Conv1d(inputs, outputs, 4, bias=False))
            self.convolutions.append(nn.BatchNorm1d(outputs))
            self.convolutions.append(nn.ReLU(inplace=True))
            self.convolutions.append(nn.MaxPool1d(pooling))
            inputs = outputs
        self.recurrent = nn.GRU(inputs, inputs, batch_first=True)
        self.project = nn.Linear(inputs, embedding)

    def forward(self, characters: Tensor) -> Tensor:
        """Unit vectors."""
        sequence = self.convolutions(self.characters(characters.long()).transpose(1, 2))
        states, _ = self.recurrent(sequence.transpose(1, 2))
        return nn.functional.normalize(self.project(states.mean(1)).float())
