"""What DVN adds to a VAE: its bound (Eq. 4), its prior, and the label's information (Eq. 3)."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, softplus

from oodrepro.config.specs import TrainingSpec
from oodrepro.networks.vae import two_layer_network
from oodrepro.training.objective import Examples, Objective

LogDensity = Callable[[Tensor], Tensor]


def importance_weighted_bound(
    log_likelihood: LogDensity,
    log_prior_ratio: LogDensity | None,
    posterior: tuple[Tensor, Tensor],
    noise: Tensor,
    samples_at_once: int,
) -> Tensor:
    """log mean_k [ p(x|z_k,y) prior(z_k) / q(z_k|x) ] for each image, in float64.

    `posterior` holds the mean and log deviation of q(z|x), and `noise` k standard normal draws,
    for all images or for each.
    Both functions take z as samples x images x latent. `log_prior_ratio` is the log of the prior
    over the standard normal, and `None` leaves the prior standard normal.
    """
    mean, log_deviation = posterior
    total = torch.full((len(mean),), -math.inf, dtype=torch.float64, device=mean.device)
    for draws in (noise if noise.ndim == 3 else noise[:, None]).split(samples_at_once):
        z = mean + log_deviation.exp() * draws
        log_prior_over_posterior = ((draws.square() - z.square()) / 2 + log_deviation).sum(-1)
        log_weights = log_likelihood(z).double() + log_prior_over_posterior
        if log_prior_ratio is not None:
            log_weights += log_prior_ratio(z)
        total = torch.logaddexp(total, log_weights.logsumexp(0))
    return total - math.log(len(noise))


class DensityRatio(Objective):
    """D_z, which turns the Gaussian prior p(z) into the aggregate posterior q(z).

    Its examples are posteriors: means in place of images, log deviations in place of targets.
    """

    def __init__(self, spec: TrainingSpec, latent: int, hidden: int) -> None:
        super().__init__(spec, classes=2)
        self.discriminator = two_layer_network(latent, hidden)

    def forward(self, z: Tensor) -> Tensor:
        """log q(z) - log p(z) = log((1 - D_z) / D_z), which is minus the logit of D_z."""
        logit: Tensor = self.discriminator(z)
        return -logit.float()

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        from_posterior = images + targets.exp() * torch.randn_like(images)
        from_prior = torch.randn_like(images)
        return softplus(-self(from_posterior)).mean() + softplus(self(from_prior)).mean()

    def assess(self, held_out: Examples) -> dict[str, float]:
        """Chance is 2 log 2 = 1.386."""
        return {"prior_discriminator_loss": self.loss(*held_out).item()}


# What the best critic reaches when z and y are independent.
INDEPENDENT = -2 * math.log(2)


def estimate_information(critic: Callable[[Tensor], Tensor], z: Tensor, code: Tensor) -> Tensor:
    """Eq. 3, by Jensen-Shannon. A batch is shuffled, so a neighbour's code is drawn from p(y)."""
    joint = critic(torch.cat([z, code], dim=1)).float()
    product = critic(torch.cat([z, code.roll(1, dims=0)], dim=1)).float()
    return -softplus(-joint).mean() - softplus(product).mean()


def disentanglement_loss(critic: nn.Module, z: Tensor, code: Tensor, weight: float) -> Tensor:
    """One loss for both players: the critic raises the estimate and the encoder lowers it."""
    fixed = {name: parameter.detach() for name, parameter in critic.named_parameters()}
    for_encoder = estimate_information(lambda x: functional_call(critic, fixed, x), z, code)
    for_critic = estimate_information(critic, z.detach(), code)
    return weight * for_encoder - for_critic


class LabelProbe(Objective):
    """A fresh reader of the label from z. The critic is no judge: the encoder learned to fool it.

    Its examples are posteriors, as images x (mean, log deviation) x latent, and their labels.
    """

    def __init__(self, spec: TrainingSpec, classes: int, latent: int, hidden: int) -> None:
        super().__init__(spec, classes)
        self.reader = nn.Sequential(
            nn.Linear(latent, hidden), nn.ReLU(), nn.Linear(hidden, classes)
        )

    def forward(self, posteriors: Tensor) -> Tensor:
        mean, log_deviation = posteriors.unbind(1)
        logits: Tensor = self.reader(mean + log_deviation.exp() * torch.randn_like(mean))
        return logits

    def loss(self, images: Tensor, targets: Tensor) -> Tensor:
        return cross_entropy(self(images), targets)

    def assess(self, held_out: Examples) -> dict[str, float]:
        posteriors, labels = (tensor.to(self.device) for tensor in held_out)
        return {
            "probe_accuracy": 100 * (self(posteriors).argmax(1) == labels).double().mean().item()
        }
