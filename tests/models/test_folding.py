import copy

import pytest
import torch
from torch import nn

from oodrepro.networks.backbones import ARCHITECTURES, build_backbone
from oodrepro.networks.folding import fold_normalisation


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_folding_keeps_the_logits_and_their_gradient(name):
    network = build_backbone(name, 10, 0.05).double().eval().requires_grad_(False)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            for tensor in (layer.weight, layer.bias, layer.running_mean, layer.running_var):
                tensor.uniform_(0.2, 0.9)
    fold_normalisation(folded := copy.deepcopy(network))
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in folded.modules())

    images = torch.rand(2, 3, 32, 32, dtype=torch.float64, requires_grad=True)
    logits = [model(images) for model in (network, folded)]
    torch.testing.assert_close(*logits)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), images) for each in logits))
