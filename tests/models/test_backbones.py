import pytest
import torch
import torchvision

from oodrepro.config.classifiers import Classifiers
from oodrepro.networks.backbone import Projection
from oodrepro.networks.backbones import ARCHITECTURES, build_backbone


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def full_size(name, classes=10):
    with torch.device("meta"):
        return build_backbone(name, classes)


@pytest.mark.parametrize(
    ("name", "count", "published_millions"),
    [("densenet100", 769_162, 0.8), ("wrn28_10", 36_479_194, 36.5), ("wrn16_8", 10_961_370, 11.0)],
)
def test_parameter_counts_are_the_published_ones(name, count, published_millions):
    assert parameters(full_size(name)) == count
    assert round(count / 1e6, 1) == published_millions


@pytest.mark.parametrize(("name", "count"), [("resnet18", 11_173_962), ("resnet34", 21_282_122)])
def test_resnets_match_torchvision_but_for_the_stem(name, count):
    with torch.device("meta"):
        reference = getattr(torchvision.models, name)(num_classes=10)
    assert parameters(full_size(name)) == parameters(reference) - 64 * 3 * (7 * 7 - 3 * 3) == count


def test_vgg13_matches_torchvision_but_for_biases_that_batch_norm_cancels():
    with torch.device("meta"):
        reference = torchvision.models.vgg13_bn().features
    biases = sum(layer.out_channels for layer in reference if isinstance(layer, torch.nn.Conv2d))
    assert parameters(full_size("vgg13")) == parameters(reference) - biases + 5130 == 9_413_066


@pytest.mark.parametrize(
    ("name", "channels"),
    [("resnet34", [64, 64, 128, 256, 512]), ("densenet100", [24, 108, 150, 342])],
)
def test_stages_are_the_layers_of_the_mahalanobis_detector(name, channels):
    maps = full_size(name).feature_maps(torch.empty(2, 3, 32, 32, device="meta"))
    assert [output.shape[1] for output in maps] == channels


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_backbone_has_a_recipe_and_classifies(name):
    assert name in Classifiers.model_fields
    assert build_backbone(name, 7, width=0.05)(torch.rand(2, 3, 32, 32)).shape == (2, 7)


def test_a_narrow_projection_trains_channels_last_and_is_a_strided_convolution():
    projection = Projection(4, 8, stride=2).to(memory_format=torch.channels_last)
    x = torch.rand(32, 4, 32, 32).contiguous(memory_format=torch.channels_last)
    projection(x).square().mean().backward()
    weight = projection.weight.detach().double().requires_grad_()
    torch.nn.functional.conv2d(x.double(), weight, stride=2).square().mean().backward()
    torch.testing.assert_close(projection.weight.grad, weight.grad.float())
