"""Captions as tensors of characters, the form in which they pass between networks."""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from oodrepro.networks.backbone import scaled

# Index 0 pads. Everything else in a caption counts as a gap between words.
ALPHABET = "\0 abcdefghijklmnopqrstuvwxyz0123456789"
CAPTION_LENGTH = 201

_TO_INDEX = bytes.maketrans(ALPHABET.encode(), bytes(range(len(ALPHABET))))
_TO_TEXT = bytes.maketrans(bytes(range(len(ALPHABET))), ALPHABET.encode())


def encode_captions(captions: NDArray[np.str_], length: int = CAPTION_LENGTH) -> Tensor:
    """Bytes of shape `captions.shape` x `length`, in lower case, cut or padded at the end."""
    texts = (" ".join(re.findall("[a-z0-9]+", caption.lower())) for caption in captions.flat)
    joined = "".join(text[:length].ljust(length, "\0") for text in texts)
    indices = np.frombuffer(joined.encode().translate(_TO_INDEX), np.uint8)
    return torch.tensor(indices).view(*captions.shape, length)


def decode_captions(characters: Tensor) -> list[str]:
    """Every caption in the tensor, in one flat list."""
    rows = characters.cpu().flatten(0, -2).numpy()
    return [row.tobytes().translate(_TO_TEXT).decode().rstrip("\0") for row in rows]


def draw_one_caption(per_caption: Tensor) -> Tensor:
    """From images x captions x ..., one random caption of each image."""
    count, captions = per_caption.shape[:2]
    device = per_caption.device
    return per_caption[
        torch.arange(count, device=device), torch.randint(captions, (count,), device=device)
    ]


_CHARACTER_FEATURES = 32


class TextEncoder(nn.Module):
    """The character-level CNN-RNN of Reed et al. (2016), with its recurrent states averaged."""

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
