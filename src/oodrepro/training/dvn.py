"""The Deep Verifier Network: a conditional VAE whose z is kept free of the label (Eqs. 6-7)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from oodrepro.compute.runtime import batch_size, map_batches
from oodrepro.config.dvn import DvnNetwork
from oodrepro.config.specs import TrainingSpec
from oodrepro.core.cells import BENCHMARK_SIDE
from oodrepro.networks.heads import is_class
from oodrepro.networks.vae import Decoder, Encoder, two_layer_network
from oodrepro.training.dvn_terms import (
    INDEPENDENT,
    DensityRatio,
    LabelProbe,
    disentanglement_loss,
    estimate_information,
    importance_weighted_bound,
)
from oodrepro.training.loop import train as train_objective
from oodrepro.training.objective import Examples, Objective

_FIRST_PIXEL_DEVIATION = 0.1
_DECODES_PER_INFERENCE_IMAGE = 4
_SAMPLES_FOR_ASSESSMENT = 10


class DeepVerifier(Objective):
    side = BENCHMARK_SIDE
    options_kind: type[DvnNetwork] = DvnNetwork
    _for_the_probe: Examples | None = None

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        self.options = options = self.options_kind(**spec.options)
        latent, code, width = options.latent, self.code_size(), spec.recipe.width
        self.encoder = Encoder(self.side, latent, code * options.encoder_sees_label, width)
        self.decoder = Decoder(self.side, latent, code, width)
        self.critic = two_layer_network(latent + code, options.critic_width)
        prior_spec = spec.model_copy(
            update={"name": f"{spec.name} prior", "recipe": options.prior_recipe}
        )
        self.prior_ratio = DensityRatio(prior_spec, latent, options.critic_width)
        learned = options.likelihood == "learned_variance"
        self.log_pixel_deviation = nn.Parameter(
            torch.tensor(math.log(_FIRST_PIXEL_DEVIATION) if learned else 0.0), learned
        )

    def code_size(self) -> int:
        return self.classes

    def code(self, targets: Tensor) -> Tensor:
        """What the decoder is told about each prediction."""
        return is_class(targets, self.classes).float()

    def log_likelihood(self, images: Tensor, z: Tensor, code: Tensor) -> Tensor:
        """log p(x|z,y), for z as samples x images x latent."""
        # An image's samples lie side by side, so that it is compared with all of them in one sweep.
        decoded = self.decoder(z.transpose(0, 1).flatten(0, 1), code.repeat_interleave(len(z), 0))
        logits: Tensor = decoded.unflatten(0, (len(images), len(z))).transpose(0, 1)
        pixels = (2, 3, 4)
        if self.options.likelihood == "bernoulli":
            return (images * logits - functional.softplus(logits)).sum(pixels).double()
        error: Tensor = (logits.sigmoid() - images).square().sum(pixels).double()
        log_deviation = self.log_pixel_deviation.double()
        normaliser = images[0].numel() * (log_deviation + math.log(2 * math.pi) / 2)
        return -error / (2 * (2 * log_deviation).exp()) - normaliser

    def reconstruct(self, images: Tensor, targets: Tensor) -> Tensor:
        """The mean pixels that the posterior's mean gives under these targets."""
        code = self.code(targets)
        logits: Tensor = self.decoder(self.encoder(images, code)[0], code)
        return logits.sigmoid()

    def posterior_in_training(self, images: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_deviation = self.encoder(images, code)
        return mean, log_deviation

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        code = self.code(targets)
        mean, log_deviation = self.posterior_in_training(images, code)
        z = mean + log_deviation.exp() * torch.randn_like(mean)
        divergence = ((mean.square() + (2 * log_deviation).exp() - 1) / 2 - log_deviation).sum(1)
        negative_bound: Tensor = (divergence - self.log_likelihood(images, z[None], code)[0]).mean()
        weight = self.options.information_weight
        return negative_bound + disentanglement_loss(self.critic, z, code.detach(), weight)

    def posteriors(self, examples: Examples) -> Examples:
        def encode(images: Tensor, targets: Tensor) -> Tensor:
            return torch.stack(self.encoder(images, self.code(targets)), dim=1)

        return Examples(*map_batches(encode, self.device, *examples).unbind(1))

    def after_training(self, train: Examples) -> None:
        posteriors = self.posteriors(train)
        train_objective(self.prior_ratio, posteriors)
        self._for_the_probe = Examples(torch.stack(posteriors, dim=1), train.targets)

    def draws(self, samples: int) -> tuple[Tensor, int, int]:
        """The noise of a score, and how many images and samples are decoded at once.

        Every image gets the same draws, so its score does not depend on its batch.
        """
        generator = torch.Generator().manual_seed(self.spec.seed)
        decodes = _DECODES_PER_INFERENCE_IMAGE * batch_size(self.device)
        size = max(1, decodes // samples)
        return torch.randn(samples, self.options.latent, generator=generator), size, decodes // size

    def bound(self, examples: Examples, samples: int, *, aggregate_prior: bool = True) -> Tensor:
        """Eq. 4."""
        noise, size, samples_at_once = self.draws(samples)
        noise = noise.to(self.device)

        def score(images: Tensor, targets: Tensor) -> Tensor:
            code = self.code(targets)
            return importance_weighted_bound(
                lambda z: self.log_likelihood(images, z, code),
                self.prior_ratio if aggregate_prior else None,
                self.encoder(images, code),
                noise if noise.ndim == 2 else noise[:, : len(images)],
                samples_at_once,
            )

        return map_batches(score, self.device, *examples, size=size, divisible=noise.ndim == 2)

    def label_accuracy(self, examples: Examples) -> float:
        """How often the true target has the best bound: chance if the decoder ignores it."""
        images, labels = examples
        bounds = [
            self.bound(Examples(images, torch.full_like(labels, label)), samples=1)
            for label in range(self.classes)
        ]
        return 100 * (torch.stack(bounds).argmax(0) == labels).double().mean().item()

    def assess(self, held_out: Examples) -> dict[str, float]:
        mean, log_deviation = (part.to(self.device) for part in self.posteriors(held_out))
        z = mean + log_deviation.exp() * torch.randn_like(mean)
        code = self.code(held_out.targets.to(self.device))
        bound = self.bound(held_out, _SAMPLES_FOR_ASSESSMENT).mean().item()
        figures = {
            "bound": bound,
            "information": estimate_information(self.critic, z, code).item() - INDEPENDENT,
            "label_accuracy": self.label_accuracy(held_out),
            **self.prior_ratio.assess(Examples(mean, log_deviation)),
        }
        # A Bernoulli likelihood of grey values is no density, so it has no code length.
        if self.options.likelihood != "bernoulli":
            figures["bits_per_dimension"] = 8 - bound / (held_out.images[0].numel() * math.log(2))
        return figures | self.probe_for_labels(held_out)

    def probe_for_labels(self, held_out: Examples) -> dict[str, float]:
        """How much of y is left in z. It needs the posteriors that training has just left."""
        if self._for_the_probe is None or held_out.targets.ndim > 1:
            return {}
        options = self.options
        spec = self.spec.model_copy(
            update={"name": f"{self.spec.name} probe", "recipe": options.prior_recipe}
        )
        probe = LabelProbe(spec, self.classes, options.latent, options.critic_width).to(self.device)
        train_objective(probe, self._for_the_probe)
        return probe.assess(Examples(torch.stack(self.posteriors(held_out), 1), held_out.targets))
