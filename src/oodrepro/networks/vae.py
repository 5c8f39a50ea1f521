"""The conditional VAE of DVN: four convolutions each way."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from oodrepro.networks.backbone import scaled
from oodrepro.networks.doubling import Doubling

_SHRINKAGE = 2**4


def _channels(width: float) -> list[int]:
    return [scaled(published, width) for published in (64, 128, 256, 512)]


def two_layer_network(inputs: int, hidden: int) -> nn.Sequential:
    """The critic T and the discriminator D_z. The output is a logit: the loss has the sigmoid."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, 1), nn.Flatten(-2))


class Encoder(nn.Module):
    """q(z|x), or q(z|x,y) when `code` is not zero."""

    def __init__(self, side: int, latent: int, code: int, width: float) -> None:
        super().__init__()
        channels = _channels(width)
        self.convolutions = nn.Sequential()
        for inputs, outputs in pairwise([3, *channels]):
            self.convolutions.append(nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False))
            self.convolutions.append(nn.BatchNorm2d(outputs))
            self.convolutions.append(nn.LeakyReLU(0.2, inplace=True))
        self.posterior = nn.Linear(channels[-1] * (side // _SHRINKAGE) ** 2 + code, 2 * latent)
        self.sees_code = code > 0

    def forward(self, images: Tensor, code: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log standard deviation of z."""
        hidden = self.convolutions(2 * images - 1).flatten(1)
        if self.sees_code:
            hidden = torch.cat([hidden, code], dim=1)
        mean, log_deviation = self.posterior(hidden).float().chunk(2, dim=1)
        return mean, log_deviation


class Decoder(nn.Module):
    """A DCGAN-style generator of (z, y). It returns the logits of the mean pixels."""

    def __init__(self, side: int, latent: int, code: int, width: float) -> None:
        super().__init__()
        channels = _channels(width)[::-1]
        self.start = side // _SHRINKAGE
        self.project = nn.Linear(latent + code, channels[0] * self.start**2)
        self.convolutions = nn.Sequential()
        for inputs, outputs in pairwise([*channels, 3]):
            self.convolutions.append(nn.BatchNorm2d(inputs))
            self.convolutions.append(nn.ReLU(inplace=True))
            self.convolutions.append(Doubling(inputs, outputs))

    def first_grid(self, z: Tensor, code: Tensor) -> Tensor:
        hidden: Tensor = self.project(torch.cat([z, code], dim=1))
        return hidden.view(len(z), self.start, self.start, -1).permute(0, 3, 1, 2)

    def forward(self, z: Tensor, code: Tensor) -> Tensor:
        logits: Tensor = self.convolutions(self.first_grid(z, code))
        return logits.float()


class LabelledDecoder(Decoder):
    """The label also scales and shifts every channel, after each normalisation."""

    def __init__(self, side: int, latent: int, code: int, width: float) -> None:
        super().__init__(side, latent, code, width)
        self.modulations = nn.ModuleList(nn.Linear(code, 2 * c) for c in _channels(width)[::-1])

    def forward(self, z: Tensor, code: Tensor) -> Tensor:
        x, layers = self.first_grid(z, code), iter(self.convolutions)
        for modulation, norm, relu, double in zip(self.modulations, *[layers] * 3, strict=True):
            scale, shift = modulation(code)[:, :, None, None].chunk(2, dim=1)
            x = double(relu(torch.addcmul(shift, norm(x), 1 + scale)))
        return x.float()
