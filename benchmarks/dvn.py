"""DVN's bound against a plain loop over its k samples, with torch's own layers."""

import math

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from benchmarks.race import Race, fastest_kernels, timed
from benchmarks.workload import Workload, as_floats, as_loaded, as_usual
from oodrepro.compute.runtime import batch_size
from oodrepro.networks.doubling import Doubling
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.objective import Examples

# In nats. Bounds differ between images by tens.
_TOLERANCE = 0.01


def with_stock_layers(verifier: DeepVerifier) -> DeepVerifier:
    layers = verifier.decoder.convolutions
    for index, layer in enumerate(layers):
        if isinstance(layer, Doubling):
            stock = nn.ConvTranspose2d(layer.in_channels, layer.out_channels, 4, 2, 1)
            stock.load_state_dict(layer.state_dict())
            layers[index] = stock.to(verifier.device)
    return verifier


@torch.no_grad()
def looped_bound(verifier: DeepVerifier, examples: Examples, samples: int) -> Tensor:
    device, bounds = verifier.device, []
    generator = torch.Generator().manual_seed(verifier.spec.seed)
    noise = torch.randn(samples, verifier.options.latent, generator=generator).to(device)
    size = batch_size(device)
    for images, labels in zip(*(tensor.split(size) for tensor in examples), strict=True):
        images, code = as_floats(images).to(device), verifier.code(labels.to(device))
        mean, log_deviation = verifier.encoder(images, code)
        posterior = Normal(mean, log_deviation.exp(), validate_args=False)
        weights = []
        for draw in noise:
            z = mean + posterior.scale * draw
            error = (verifier.decoder(z, code).sigmoid() - images).square().sum((1, 2, 3))
            prior = -(z.square() + math.log(2 * math.pi)).sum(1) / 2 + verifier.prior_ratio(z)
            weights.append(-error / 2 + prior - posterior.log_prob(z).sum(1))
        bounds.append(torch.stack(weights).logsumexp(0).cpu())
    normaliser = examples.images[0].numel() * math.log(2 * math.pi) / 2
    return torch.cat(bounds).double() - math.log(samples) - normaliser


def verified_examples(workload: Workload) -> Examples:
    """Clean images, then as many negatives."""
    half = workload.sizes.verified // 2
    images = torch.cat([workload.test.images[:half], workload.negatives[:half]])
    return Examples(images, workload.test.targets[: 2 * half])


def race(workload: Workload) -> Race:
    network = workload.trained("dvn")
    loaded, usual = as_loaded(network), as_usual(network)
    assert isinstance(loaded, DeepVerifier)
    assert isinstance(usual, DeepVerifier)
    usual, examples = with_stock_layers(usual), verified_examples(workload)
    samples, repeats = workload.settings.dvn.score.samples, workload.sizes.repeats
    our_time, ours = timed(lambda: loaded.bound(examples, samples), repeats)
    with fastest_kernels():
        their_time, theirs = timed(lambda: looped_bound(usual, examples, samples), repeats)
    apart = (ours - theirs).abs().max().item()
    return Race(our_time, their_time, apart <= _TOLERANCE, f"bounds at most {apart:.0e} nats apart")
