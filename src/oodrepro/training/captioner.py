"""The model under test in caption verification.

A soft-attention LSTM that writes greedily. No pretrained network is used: its image encoder is
trained from scratch at 64x64.
"""

from collections import Counter
from itertools import takewhile

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from oodrepro.compute.runtime import map_batches
from oodrepro.config.dvn import CaptionerNetwork
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.captioner import AttentionDecoder, RegionEncoder
from oodrepro.networks.characters import decode_captions, draw_one_caption, encode_captions
from oodrepro.training.objective import Examples, Objective

# END also starts a caption. Known words follow these three.
PAD, END, UNKNOWN = range(3)
_SPECIAL = 3
_WORD_LENGTH = 24
# The weight of the penalty on regions that are not attended to once in all.
_COVERAGE_WEIGHT = 1


class Captioner(Objective):
    # The known words, as characters. Rows that no word filled are empty.
    spellings: Tensor

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.options = CaptionerNetwork(**spec.options)
        size, width = self.options.vocabulary, spec.recipe.width
        self.register_buffer("spellings", torch.zeros(size, _WORD_LENGTH, dtype=torch.uint8))
        self.encoder = RegionEncoder(width)
        self.decoder = AttentionDecoder(self.encoder.features, size, width)

    def before_training(self, train: Examples) -> None:
        counts = Counter(word for text in decode_captions(train.targets) for word in text.split())
        words = [word for word, _ in counts.most_common(self.options.vocabulary - _SPECIAL)]
        self.spellings[_SPECIAL:][: len(words)] = encode_captions(np.array(words), _WORD_LENGTH)

    def encode(self, examples: Examples) -> Examples:
        """Targets become images x captions x word indices."""
        index = {word: i for i, word in enumerate(decode_captions(self.spellings))}
        length = self.options.words
        rows = [
            ([index.get(word, UNKNOWN) for word in text.split()] + [END] + [PAD] * length)[:length]
            for text in decode_captions(examples.targets)
        ]
        return Examples(examples.images, torch.tensor(rows).view(*examples.targets.shape[:2], -1))

    def _teacher_forced(self, images: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """Each caption's negative log-likelihood, and how much attention each region got."""
        regions = self.encoder(images)
        keys, state = self.decoder.start(regions)
        previous, surprises, attentions = torch.full_like(words[:, 0], END), [], []
        for word in words.unbind(1):
            logits, attention, state = self.decoder(previous, regions, keys, state)
            surprises.append(
                functional.cross_entropy(logits, word, ignore_index=PAD, reduction="none")
            )
            attentions.append(attention * (word != PAD)[:, None])
            previous = word
        return torch.stack(surprises).sum(0), torch.stack(attentions).sum(0)

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        surprise, coverage = self._teacher_forced(images, draw_one_caption(targets))
        return (surprise + _COVERAGE_WEIGHT * (1 - coverage).square().sum(1)).mean()

    def _greedy(self, images: Tensor) -> Tensor:
        regions = self.encoder(images)
        keys, state = self.decoder.start(regions)
        forbidden = self.spellings[:, 0] == 0
        forbidden[END] = False
        words = [torch.full((len(images),), END, device=images.device)]
        for _ in range(self.options.words):
            logits, _, state = self.decoder(words[-1], regions, keys, state)
            words.append(logits.masked_fill(forbidden, -torch.inf).argmax(1))
        return torch.stack(words[1:], dim=1)

    def encoded_captions(self, images: Tensor) -> Tensor:
        """Images x one caption x characters."""
        return encode_captions(np.array(self.caption(images))[:, None])

    def caption(self, images: Tensor) -> list[str]:
        known = decode_captions(self.spellings)
        rows = map_batches(self._greedy, self.device, images).tolist()
        return [" ".join(known[i] for i in takewhile(lambda i: i != END, row)) for row in rows]

    def assess(self, held_out: Examples) -> dict[str, float]:
        images, words = held_out.images, self.encode(held_out).targets[:, 0]

        own, other = (
            map_batches(lambda *b: self._teacher_forced(*b)[0], self.device, shown, words)
            for shown in (images, images.roll(1, dims=0))
        )
        length = (words != PAD).sum()
        return {
            "perplexity": (own.sum() / length).exp().item(),
            "perplexity_with_wrong_image": (other.sum() / length).exp().item(),
            # How often a caption is likelier with its own image than with another. Chance is 50.
            "own_image_preferred": 100 * (own < other).double().mean().item(),
            "distinct_captions": 100 * len(set(self.caption(images))) / len(images),
        }
