"""DVN's three estimators, each on distributions whose answer is known in closed form."""

import math

import pytest
import torch
from scipy.integrate import quad
from scipy.stats import norm
from torch.distributions import Bernoulli, MultivariateNormal, Normal, kl_divergence

import toys
from oodrepro.compute.runtime import as_input
from oodrepro.config.base import adam
from oodrepro.networks.vae import two_layer_network
from oodrepro.training import dvn
from oodrepro.training.dvn_terms import (
    INDEPENDENT,
    DensityRatio,
    disentanglement_loss,
    estimate_information,
    importance_weighted_bound,
)
from oodrepro.training.loop import train
from oodrepro.training.objective import Examples

# x = z * GAIN + unit noise, so that both the posterior and the evidence are Gaussian.
GAIN = torch.tensor([2.0, 0.5], dtype=torch.float64)
X = torch.tensor([[1.0, -2.0], [0.0, 0.3], [-3.0, 1.0]], dtype=torch.float64)


def evidence(prior_mean=0.0, prior_variance=1.0):
    covariance = (GAIN**2 * prior_variance + 1).diag()
    return MultivariateNormal(GAIN * prior_mean, covariance).log_prob(X)


def bound(posterior, samples, ratio=None, at_once=1000):
    noise = torch.randn(samples, 2, dtype=torch.float64)
    return importance_weighted_bound(
        lambda z: Normal(z * GAIN, 1).log_prob(X).sum(-1), ratio, posterior, noise, at_once
    )


def standard_normal():
    return torch.zeros_like(X), torch.zeros_like(X)


def test_the_bound_is_exact_under_the_true_posterior():
    variance = 1 / (1 + GAIN**2)
    posterior = variance * GAIN * X, variance.log().expand_as(X) / 2
    torch.testing.assert_close(bound(posterior, samples=3), evidence())


def test_the_bound_rises_with_k_to_the_evidence():
    means = [
        torch.stack([bound(standard_normal(), k) for _ in range(150)]).mean() for k in (1, 10, 100)
    ]
    assert means[0] < means[1] < means[2] < evidence().mean() + 0.02
    torch.testing.assert_close(bound(standard_normal(), 100_000), evidence(), atol=0.02, rtol=0)


def test_the_density_ratio_replaces_the_prior():
    def ratio(z):
        return (Normal(0.7, 0.5).log_prob(z) - Normal(0, 1).log_prob(z)).sum(-1)

    corrected = bound(standard_normal(), 400_000, ratio, at_once=100_000)
    torch.testing.assert_close(corrected, evidence(0.7, 0.25), atol=0.05, rtol=0)


def test_splitting_the_samples_changes_nothing():
    results = []
    for at_once in (7, 100):
        torch.manual_seed(0)
        results.append(bound(standard_normal(), 100, at_once=at_once))
    torch.testing.assert_close(*results)


def labelled_gaussians(count, distance):
    labels = torch.randint(2, (count, 1)).float()
    return torch.randn(count, 1) + distance * (2 * labels - 1), labels


def twice_jensen_shannon(distance):
    """Between p(z, y) and p(z) p(y), by quadrature. Both classes contribute alike."""

    def integrand(z):
        joint = norm.pdf(z, distance)
        product = (joint + norm.pdf(z, -distance)) / 2
        return sum(p * math.log(2 * p / (joint + product)) for p in (joint, product))

    return quad(integrand, -10, 10)[0]


@pytest.mark.parametrize("distance", [0, 0.7, 2])
def test_the_critic_learns_the_jensen_shannon_information(distance):
    critic = two_layer_network(2, 32)
    optimiser = torch.optim.Adam(critic.parameters(), 0.01)
    for _ in range(400):
        optimiser.zero_grad()
        disentanglement_loss(critic, *labelled_gaussians(512, distance), weight=5).backward()
        optimiser.step()
    estimate = estimate_information(critic, *labelled_gaussians(100_000, distance)) - INDEPENDENT
    assert estimate.item() == pytest.approx(twice_jensen_shannon(distance), abs=0.015)


@pytest.mark.parametrize(("weight", "final"), [(1, 0), (0, 2)])
@pytest.mark.slow
def test_the_encoder_removes_the_information_only_if_it_is_penalised(weight, final):
    critic, distance = two_layer_network(2, 32), torch.tensor(2.0, requires_grad=True)
    optimiser = torch.optim.Adam([*critic.parameters(), distance], 0.01)
    for _ in range(700):
        optimiser.zero_grad()
        disentanglement_loss(critic, *labelled_gaussians(512, distance), weight).backward()
        optimiser.step()
    assert distance.item() == pytest.approx(final, abs=0.2)


@pytest.mark.slow
def test_the_discriminator_learns_the_log_density_ratio():
    spec = toys.untrained("dvn").spec.model_copy(update={"recipe": adam(20, 0.01, batch_size=500)})
    ratio = DensityRatio(spec, latent=2, hidden=64)
    # Means of deviation 0.48 and posteriors of deviation 0.64 aggregate to a deviation of 0.8.
    means = 0.5 + 0.48 * torch.randn(20_000, 2)
    train(ratio, Examples(means, torch.full_like(means, math.log(0.64))))
    aggregate = Normal(0.5, 0.8)
    z = aggregate.sample((2000, 2))
    exact = (aggregate.log_prob(z) - Normal(0, 1).log_prob(z)).sum(1)
    assert (ratio(z) - exact).abs().mean() < 0.05


@pytest.mark.parametrize(
    ("name", "distribution"),
    [
        ("dvn", lambda logits: Normal(logits.sigmoid(), 1)),
        ("dvn_learned_variance", lambda logits: Normal(logits.sigmoid(), 0.1)),
        ("dvn_bernoulli", lambda logits: Bernoulli(logits=logits, validate_args=False)),
    ],
)
def test_the_loss_is_the_negative_evidence_bound(name, distribution, monkeypatch):
    monkeypatch.setattr(dvn, "disentanglement_loss", lambda *arguments: 0)
    network = toys.untrained(name).eval()
    images, labels = toys.patches()[:5], torch.arange(5)
    code = torch.nn.functional.one_hot(labels, 10).float()
    mean, log_deviation = network.encoder(images, code)
    torch.manual_seed(1)
    z = mean + log_deviation.exp() * torch.randn_like(mean)
    likelihood = distribution(network.decoder(z, code)).log_prob(images).sum((1, 2, 3))
    divergence = kl_divergence(Normal(mean, log_deviation.exp()), Normal(0, 1)).sum(1)
    torch.manual_seed(1)
    expected = (divergence - likelihood).mean().item()
    assert network.loss(images, labels).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("name", "sees_label"), [("dvn", False), ("dvn_label_encoder", True)])
def test_only_the_ablated_encoder_sees_the_label(name, sees_label):
    network, images = toys.untrained(name).eval(), toys.patches()[:1]
    first, second = (network.encoder(images, network.code(torch.tensor([y])))[0] for y in (0, 1))
    assert torch.equal(first, second) != sees_label


def test_a_trained_verifier_prefers_the_true_label():
    assert toys.trained("dvn").label_accuracy(toys.head(toys.digits("test"), 200)) > 70


@pytest.mark.parametrize("samples", [100, 1000])
def test_scoring_decodes_a_bounded_number_of_samples_at_once(samples):
    network, sizes = toys.untrained("dvn").eval(), []
    network.decoder.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    images, labels = toys.head(toys.digits("test"), 6)
    network.bound(Examples(as_input(images), labels), samples)
    assert sum(sizes) == 6 * samples
    assert max(sizes) <= 400
