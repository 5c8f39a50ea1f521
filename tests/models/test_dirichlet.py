import math

import mpmath
import pytest
import torch
from torch.distributions import Dirichlet, kl_divergence

from oodrepro.config.dirichlet import DirichletLoss
from oodrepro.detectors.dirichlet import SMOOTHINGS
from oodrepro.networks.dirichlet import entropy, expected_surprise
from oodrepro.training.dirichlet import dirichlet_loss

PRIORS = ["ground_truth", "prediction", "uniform", "none", "released"]


def textbook_loss(logits, labels, options):
    alpha = logits.exp()
    copy = alpha if options.copy_gradient == "both" else alpha.detach()
    kept = copy if options.copy_gradient == "none" else alpha
    own = torch.nn.functional.one_hot(labels, alpha.shape[1]).bool()
    top = alpha == alpha.amax(1, keepdim=True)
    ones = torch.ones_like(alpha)
    posterior, target = {
        "ground_truth": (torch.where(own, kept, alpha), torch.where(own, copy, ones)),
        "prediction": (torch.where(top, kept, alpha), torch.where(top, copy, ones)),
        "uniform": (alpha, ones),
        "released": (torch.where(own, ones, alpha), ones),
        "none": (ones, ones),
    }[options.prior]
    divergence = kl_divergence(Dirichlet(posterior), Dirichlet(target))
    return alpha.sum(1).digamma() - alpha[own].digamma() + options.eta * divergence


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("copy_gradient", ["none", "posterior", "both"])
def test_loss_and_gradient_match_torch_distributions(prior, copy_gradient):
    options = DirichletLoss(prior=prior, eta=0.3, copy_gradient=copy_gradient)
    logits = (4 * torch.randn(500, 10, dtype=torch.float64)).requires_grad_()
    labels = torch.randint(10, (500,))
    assert (logits.exp() > 1e4).any(), "the series must be exercised too"
    ours, theirs = (loss(logits, labels, options) for loss in (dirichlet_loss, textbook_loss))
    torch.testing.assert_close(ours, theirs, rtol=1e-6, atol=1e-6)
    gradients = [torch.autograd.grad(loss.sum(), logits)[0] for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-5, atol=1e-5)


def test_entropy_matches_torch_distributions():
    alpha = (4 * torch.randn(500, 7, dtype=torch.float64)).exp()
    torch.testing.assert_close(entropy(alpha), Dirichlet(alpha).entropy(), rtol=1e-7, atol=1e-6)


def test_expected_surprise_is_the_mean_of_samples():
    alpha = torch.tensor([[3.0, 0.7, 5.0]], dtype=torch.float64)
    sampled = -Dirichlet(alpha[0]).sample((200_000,))[:, 0].log().mean()
    assert expected_surprise(alpha, torch.tensor([0])).item() == pytest.approx(
        sampled.item(), abs=0.005
    )


@pytest.mark.parametrize(
    "logits", [[80, 0, 1], [80, 79, 2], [160, 40, -3], [35, 0, 0], [9, -40, -40]]
)
def test_huge_concentrations_agree_with_arbitrary_precision(logits):
    with mpmath.workdps(150):
        a = [mpmath.exp(logit) for logit in logits]
        total = sum(a)
        surprise = mpmath.digamma(total) - mpmath.digamma(a[0])
        exact = (
            sum(mpmath.loggamma(x) - (x - 1) * mpmath.digamma(x) for x in a)
            - mpmath.loggamma(total)
            + (total - 3) * mpmath.digamma(total)
        )
    alpha = torch.tensor([logits], dtype=torch.float64).exp()
    assert entropy(alpha).item() == pytest.approx(float(exact), rel=1e-9)
    ours = expected_surprise(alpha, torch.tensor([0])).item()
    assert ours == pytest.approx(float(surprise), rel=1e-7, abs=0)


def extreme_logits():
    return torch.cartesian_prod(*[torch.tensor([-80.0, 0.0, 80.0])] * 3)


@pytest.mark.parametrize("prior", PRIORS)
def test_logits_of_80_give_finite_losses_and_gradients(prior):
    logits = extreme_logits().requires_grad_()
    loss = dirichlet_loss(
        logits, torch.zeros(len(logits), dtype=torch.long), DirichletLoss(prior=prior)
    )
    loss.mean().backward()
    assert loss.isfinite().all()
    assert logits.grad.isfinite().all()


@pytest.mark.parametrize("smoothing", SMOOTHINGS)
def test_logits_of_80_give_finite_scores(smoothing):
    assert entropy(SMOOTHINGS[smoothing](extreme_logits().double().exp())).isfinite().all()


def test_smoothing_functions():
    alpha = torch.tensor(8.0, dtype=torch.float64)
    assert {name: smooth(alpha).item() for name, smooth in SMOOTHINGS.items()} == pytest.approx(
        {
            "log1p": math.log(9),
            "sqrt": 8**0.5,
            "cbrt": 2,
            "identity": 8,
            "square": 64,
            "sigmoid": 1 / (1 + math.exp(-8)),
            "softsign": 8 / 9,
            "released": math.log(8) + 1,
        }
    )
