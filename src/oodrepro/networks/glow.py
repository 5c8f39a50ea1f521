"""A class-conditional Glow (Kingma and Dhariwal, 2018).

Each layer maps images to latents, and also returns the log-determinant of its Jacobian.
Nothing here draws images, so no layer has its inverse.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

_SCALE_OFFSET = 2


def _pixels(x: Tensor) -> int:
    return x.shape[2] * x.shape[3]


class ActNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(channels, 1, 1))
        self.log_scale = nn.Parameter(torch.zeros(channels, 1, 1))
        self.standardise_next_batch = False

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        if self.standardise_next_batch:
            deviation, mean = torch.std_mean(x.detach(), dim=(0, 2, 3), keepdim=True)
            self.shift.data.copy_(-mean[0])
            self.log_scale.data.copy_(-(deviation[0] + 1e-6).log())
            self.standardise_next_batch = False
        return (x + self.shift) * self.log_scale.exp(), _pixels(x) * self.log_scale.sum()


class InvertibleMix(nn.Module):
    """The 1x1 convolution, stored as P L U so that its determinant is a sum."""

    permutation: Tensor
    signs: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        permutation, lower, upper = torch.linalg.lu(
            nn.init.orthogonal_(torch.empty(channels, channels))
        )
        self.register_buffer("permutation", permutation.contiguous())
        self.register_buffer("signs", upper.diagonal().sign())
        self.triangles = nn.Parameter((lower.tril(-1) + upper.triu(1)).contiguous())
        self.log_diagonal = nn.Parameter(upper.diagonal().abs().log())

    def _matrix(self) -> Tensor:
        lower = self.triangles.tril(-1) + torch.ones_like(self.signs).diag()
        upper = self.triangles.triu(1) + (self.signs * self.log_diagonal.exp()).diag()
        return self.permutation @ lower @ upper

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        # bfloat16 is as coarse as one grey level, and would spoil the likelihood.
        with torch.autocast(x.device.type, enabled=False):
            z = functional.conv2d(x, self._matrix()[:, :, None, None])
        return z, _pixels(x) * self.log_diagonal.sum()


class ConditionalAffine(nn.Module):
    """A shift and a log scale for one half of the channels, from the other half and the label."""

    def __init__(self, channels: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.read = nn.Conv2d(channels // 2, hidden, 3, padding=1)
        self.label = nn.Embedding.from_pretrained(torch.zeros(classes, hidden), freeze=False)
        self.mix = nn.Conv2d(hidden, hidden, 1)
        self.write = nn.Conv2d(hidden, channels, 3, padding=1)
        for parameter in self.write.parameters():
            nn.init.zeros_(parameter)

    def forward(self, given: Tensor, labels: Tensor) -> tuple[Tensor, ...]:
        hidden = (self.read(given) + self.label(labels)[:, :, None, None]).relu_()
        output: Tensor = self.write(self.mix(hidden).relu_())
        return output.to(given.dtype).chunk(2, dim=1)


class Coupling(nn.Module):
    def __init__(self, channels: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.affine = ConditionalAffine(channels, hidden, classes)

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        given, changed = x.chunk(2, dim=1)
        shift, raw = self.affine(given, labels)
        log_scale = functional.logsigmoid(raw + _SCALE_OFFSET)
        z = torch.cat([given, (changed + shift) * log_scale.exp()], dim=1)
        return z, log_scale.sum(dim=(1, 2, 3))


class Level(nn.Module):
    """A squeeze and some steps of flow. Half of the result leaves, under a learned Gaussian."""

    def __init__(self, channels: int, depth: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.layers: list[ActNorm | InvertibleMix | Coupling] = []
        for _ in range(depth):
            self.layers += [ActNorm(channels), InvertibleMix(channels)]
            self.layers.append(Coupling(channels, hidden, classes))
        self.registered = nn.ModuleList(self.layers)
        self.prior = ConditionalAffine(channels, hidden, classes)

    def forward(self, x: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """What goes on to the next level, the standardised latent, and the log-determinant."""
        x, log_determinant = functional.pixel_unshuffle(x, 2), x.new_zeros(len(x))
        for layer in self.layers:
            x, change = layer(x, labels)
            log_determinant = log_determinant + change
        kept, leaving = x.chunk(2, dim=1)
        mean, log_deviation = self.prior(kept, labels)
        latent = (leaving - mean) / log_deviation.exp()
        return kept, latent, log_determinant - log_deviation.sum(dim=(1, 2, 3))


class Glow(nn.Module):
    """The label enters every coupling and every prior."""

    def __init__(self, classes: int, levels: int, depth: int, hidden: int) -> None:
        super().__init__()
        self.levels = [Level(12 * 2**level, depth, hidden, classes) for level in range(levels)]
        self.registered = nn.ModuleList(self.levels)
        # A mean and a log deviation per class, for each channel that the last level keeps.
        self.top = nn.Parameter(torch.zeros(classes, 12 * 2 ** (levels - 1)))

    def forward(self, x: Tensor, labels: Tensor) -> tuple[list[Tensor], Tensor]:
        """Latents that are standard normal under the model, and the log-determinant."""
        latents, log_determinant = [], x.new_zeros(len(x))
        for level in self.levels:
            x, latent, change = level(x, labels)
            latents.append(latent)
            log_determinant = log_determinant + change
        mean, log_deviation = self.top[labels][:, :, None, None].chunk(2, dim=1)
        latents.append((x - mean) / log_deviation.exp())
        return latents, log_determinant - _pixels(x) * log_deviation.sum(dim=(1, 2, 3))

    def log_density(self, x: Tensor, labels: Tensor) -> Tensor:
        latents, log_determinant = self(x, labels)
        z = torch.cat([latent.flatten(1) for latent in latents], dim=1).double()
        density: Tensor = log_determinant - (z.square() + math.log(2 * math.pi)).sum(1) / 2
        return density

    @torch.no_grad()
    def initialise(self, x: Tensor, labels: Tensor) -> None:
        """Set every ActNorm to standardise this batch."""
        for module in self.modules():
            if isinstance(module, ActNorm):
                module.standardise_next_batch = True
        self(x, labels)
