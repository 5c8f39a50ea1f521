import pytest
import torch
from torch.distributions import Normal

from oodrepro.networks.glow import ActNorm, Glow

LABEL = torch.tensor([1])


@pytest.fixture
def glow():
    flow = Glow(classes=3, levels=2, depth=2, hidden=8).double()
    # A new flow is nearly the identity, which would hide mistakes.
    for parameter in flow.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return flow


def flattened(glow, x):
    return torch.cat([latent.flatten() for latent in glow(x, LABEL)[0]])


def test_log_determinant_and_density_match_the_jacobian(glow):
    x = torch.rand(1, 3, 4, 4, dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(lambda x: flattened(glow, x), x).flatten(1)
    exact = torch.linalg.slogdet(jacobian).logabsdet
    torch.testing.assert_close(glow(x, LABEL)[1][0], exact)
    expected = Normal(0, 1).log_prob(flattened(glow, x)).sum() + exact
    torch.testing.assert_close(glow.log_density(x, LABEL)[0], expected)


def test_density_depends_on_the_label(glow):
    x = torch.rand(1, 3, 8, 8, dtype=torch.float64).expand(3, -1, -1, -1)
    assert len(glow.log_density(x, torch.arange(3)).unique()) == 3


def test_initialisation_standardises_the_first_batch(glow):
    x, labels = 5 + 3 * torch.rand(64, 3, 8, 8, dtype=torch.float64), torch.randint(3, (64,))
    glow.initialise(x, labels)
    outputs = []
    for module in glow.modules():
        if isinstance(module, ActNorm):
            module.register_forward_hook(lambda _, __, output: outputs.append(output[0]))
    glow(x, labels)
    assert len(outputs) == 4
    for output in outputs:
        assert output.mean((0, 2, 3)).abs().max() < 1e-6
        assert (output.std((0, 2, 3)) - 1).abs().max() < 1e-4
