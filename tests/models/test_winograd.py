import pytest
import torch
from torch.nn import functional

from oodrepro.models.winograd import WinogradConvolution


def layer_and_maps(channels, height, width):
    torch.manual_seed(height)
    maps = torch.randn(3, channels, height, width, requires_grad=True)
    return WinogradConvolution(channels, 7), maps


def plain(layer, maps):
    return functional.conv2d(maps, layer.weight, padding=1)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("side", [2, 4, 8])
def test_values_and_gradients_are_a_convolutions_up_to_rounding(side, layout):
    layer, maps = layer_and_maps(64, side, side)
    layer.to(memory_format=layout)
    ours, expected = layer(maps.contiguous(memory_format=layout)), plain(layer, maps)
    assert not torch.equal(ours, expected)
    torch.testing.assert_close(ours, expected, atol=2e-5, rtol=0)
    direction, inputs = torch.randn_like(expected), (maps, layer.weight)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, direction),
        torch.autograd.grad(expected, inputs, direction),
        atol=2e-4,
        rtol=0,
    )


@pytest.mark.parametrize("shape", [(64, 4, 8), (64, 3, 3), (64, 16, 16), (8, 4, 4)])
def test_other_shapes_take_the_plain_convolution(shape):
    layer, maps = layer_and_maps(*shape)
    assert torch.equal(layer(maps), plain(layer, maps))


def test_scoring_and_other_precisions_take_the_plain_convolution():
    layer, maps = layer_and_maps(64, 4, 4)
    assert torch.equal(layer.eval()(maps), plain(layer, maps))
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(layer.train()(maps), plain(layer, maps))
    assert torch.equal(layer.double()(maps.double()), plain(layer, maps.double()))
