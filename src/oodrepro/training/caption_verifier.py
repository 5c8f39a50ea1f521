"""DVN for captions: the decoder is told an embedding of the text in place of a class.

It trains on the set's own captions, and is tested on the captioner's.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodrepro.compute.runtime import map_batches
from oodrepro.config.dvn import CaptionVerifierNetwork
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.captioner import RegionEncoder
from oodrepro.networks.characters import TextEncoder, draw_one_caption
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.loop import train as train_objective
from oodrepro.training.objective import Examples, Objective

_TEMPERATURE = 0.1
_RETRIEVAL_CHOICES = 10


class TextEmbedding(Objective):
    """A caption should lie nearest to its own image, and the reverse."""

    def __init__(self, spec: TrainingSpec, embedding: int) -> None:
        super().__init__(spec, classes=0)
        self.text = TextEncoder(embedding, spec.recipe.width)
        self.regions = RegionEncoder(spec.recipe.width)
        self.project = nn.Linear(self.regions.features, embedding)

    def _similarities(self, images: Tensor, characters: Tensor) -> Tensor:
        pictures = functional.normalize(self.project(self.regions(images).mean(1)).float())
        similarities: Tensor = pictures @ self.text(characters).T
        return similarities.float() / _TEMPERATURE

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        similarities = self._similarities(images, draw_one_caption(targets))
        own = torch.arange(len(images), device=images.device)
        both_ways = [functional.cross_entropy(s, own) for s in (similarities, similarities.T)]
        return torch.stack(both_ways).mean()

    def embed(self, characters: Tensor) -> Tensor:
        """Images x captions x characters become images x captions x features."""
        # As 64-bit integers, since bytes would be taken for pixels.
        flat = map_batches(self.text, self.device, characters.flatten(0, 1).long())
        return flat.view(*characters.shape[:2], -1)

    def assess(self, held_out: Examples) -> dict[str, float]:
        """How often an image picks its own caption out of ten."""

        def found(images: Tensor, characters: Tensor) -> Tensor:
            best = self._similarities(images, characters[:, 0]).argmax(1)
            return best == torch.arange(len(images), device=images.device)

        hits = map_batches(found, self.device, *held_out, size=_RETRIEVAL_CHOICES, divisible=False)
        return {"caption_retrieval": 100 * hits.double().mean().item()}


class CaptionVerifier(DeepVerifier):
    """Once encoded, its targets are images x captions x embedding."""

    side = 64
    options_kind = CaptionVerifierNetwork
    options: CaptionVerifierNetwork

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        options = self.options
        recipe = options.text_recipe
        text_spec = spec.model_copy(
            update={
                "name": f"{spec.name} text",
                "recipe": recipe.model_copy(update={"flip": recipe.flip and spec.recipe.flip}),
            }
        )
        self.text_embedding = TextEmbedding(text_spec, options.embedding)
        self.project = nn.Sequential(nn.Linear(options.embedding, options.code), nn.LeakyReLU(0.2))

    def code_size(self) -> int:
        return self.options.code

    def before_training(self, train: Examples) -> None:
        train_objective(self.text_embedding, train)

    def encode(self, examples: Examples) -> Examples:
        return Examples(examples.images, self.text_embedding.embed(examples.targets))

    def code(self, targets: Tensor) -> Tensor:
        embedding = draw_one_caption(targets) if self.training else targets[:, 0]
        # A unit vector's entries are tiny; this gives them the size of z's.
        code: Tensor = self.project(embedding * math.sqrt(embedding.shape[1]))
        return code.float()

    def label_accuracy(self, examples: Examples) -> float:
        """How often an image's own caption has a better bound than another's. Chance is 50."""
        swapped = Examples(examples.images, examples.targets.roll(1, dims=0))
        wins = self.bound(examples, samples=1) > self.bound(swapped, samples=1)
        return 100 * wins.double().mean().item()

    def assess(self, held_out: Examples) -> dict[str, float]:
        return super().assess(self.encode(held_out)) | self.text_embedding.assess(held_out)
