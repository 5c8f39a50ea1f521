"""DVN's network under the readings that its text leaves room for."""

import torch
from torch import Tensor, nn

from oodrepro.config.dvn import DvnReadingNetwork
from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.vae import LabelledDecoder
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.dvn_terms import estimate_information

# Fixed, since the score depends on it.
_IMAGES_NORMALISED_TOGETHER = 100


class DvnReading(DeepVerifier):
    options_kind = DvnReadingNetwork
    options: DvnReadingNetwork

    def __init__(self, spec: TrainingSpec, classes: int) -> None:
        super().__init__(spec, classes)
        options = self.options
        if options.label_at_every_layer:
            self.decoder = LabelledDecoder(self.side, options.latent, classes, spec.recipe.width)
        if options.batch_statistics:
            for norm in self.modules():
                if isinstance(norm, nn.BatchNorm2d):
                    norm.track_running_stats = False
                    norm.running_mean = norm.running_var = None

    def draws(self, samples: int) -> tuple[Tensor, int, int]:
        if not self.options.batch_statistics:
            return super().draws(samples)
        # As in training, a batch holds one draw of its own for each image.
        shape = (samples, _IMAGES_NORMALISED_TOGETHER, self.options.latent)
        generator = torch.Generator().manual_seed(self.spec.seed)
        return torch.randn(shape, generator=generator), _IMAGES_NORMALISED_TOGETHER, 1

    def posterior_in_training(self, images: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_deviation = super().posterior_in_training(images, code)
        self._last_batch = mean.detach(), log_deviation.detach(), code
        return mean, log_deviation

    def after_step(self, optimiser: torch.optim.Optimizer) -> None:
        """The critic's further steps, each on new draws of z and new pairs of z and y."""
        mean, log_deviation, code = self._last_batch
        for _ in range(self.options.critic_steps - 1):
            order = torch.randperm(len(code), device=code.device)
            z = mean + log_deviation.exp() * torch.randn_like(mean)
            # The optimiser leaves alone whatever has no gradient.
            self.zero_grad()
            torch.autograd.backward(-estimate_information(self.critic, z[order], code[order]))
            optimiser.step()
