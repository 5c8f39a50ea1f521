"""Show, Attend and Tell (Xu et al., 2015), with soft attention."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from oodrepro.networks.backbone import Normalise, normalised_convolution, scaled

State = tuple[Tensor, Tensor]


class RegionEncoder(nn.Module):
    """One vector per region of an 8x8 grid over a 64x64 image. It is trained from scratch."""

    def __init__(self, width: float) -> None:
        super().__init__()
        channels = [3, *(scaled(published, width) for published in (64, 128, 256, 512))]
        self.features = channels[-1]
        self.layers = nn.Sequential(Normalise())
        for (inputs, outputs), stride in zip(pairwise(channels), (2, 2, 2, 1), strict=True):
            self.layers.extend(normalised_convolution(inputs, outputs, stride))
            self.layers.append(nn.ReLU(inplace=True))

    def forward(self, images: Tensor) -> Tensor:
        grid: Tensor = self.layers(images)
        return grid.flatten(2).transpose(1, 2)


class AttentionDecoder(nn.Module):
    """An LSTM that looks at a weighted mean of the regions before each word."""

    def __init__(self, features: int, vocabulary: int, width: float) -> None:
        super().__init__()
        hidden, attention = scaled(512, width), scaled(128, width)
        self.embed = nn.Embedding(vocabulary, hidden)
        self.first_state = nn.Linear(features, 2 * hidden)
        self.keys = nn.Linear(features, attention)
        self.query = nn.Linear(hidden, attention)
        self.relevance = nn.Linear(attention, 1)
        self.gate = nn.Linear(hidden, 1)
        self.cell = nn.LSTMCell(hidden + features, hidden)
        self.mix = nn.Linear(hidden + features, hidden)
        self.output = nn.Sequential(nn.Tanh(), nn.Dropout(0.5), nn.Linear(hidden, vocabulary))

    def start(self, regions: Tensor) -> tuple[Tensor, State]:
        """The regions' attention keys, and the first state."""
        hidden, memory = self.first_state(regions.mean(1)).tanh().chunk(2, dim=1)
        return self.keys(regions), (hidden, memory)

    def forward(
        self, word: Tensor, regions: Tensor, keys: Tensor, state: State
    ) -> tuple[Tensor, Tensor, State]:
        """The logits of the next word, the attention over the regions, and the next state."""
        attention = self.relevance((keys + self.query(state[0])[:, None]).tanh())[..., 0].softmax(1)
        context = self.gate(state[0]).sigmoid() * (attention[:, None] @ regions)[:, 0]
        embedded = self.embed(word)
        state = self.cell(torch.cat([embedded, context], dim=1), state)
        logits = self.output(embedded + self.mix(torch.cat([state[0], context], dim=1)))
        return logits, attention, state
