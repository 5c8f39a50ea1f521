"""Captions as tensors of characters, the form in which they pass between networks."""

import re

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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
