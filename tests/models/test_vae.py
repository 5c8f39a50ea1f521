import pytest
import torch
from torch.nn import functional

from oodrepro.networks.doubling import Doubling


@pytest.mark.parametrize("shape", [(1, 5, 2, 2), (3, 2, 4, 4), (2, 16, 5, 8)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_doubling_is_a_transposed_convolution(shape, layout):
    torch.manual_seed(0)
    layer = Doubling(shape[1], 3).double().to(memory_format=layout)
    grid = torch.randn(shape).double().contiguous(memory_format=layout).requires_grad_()
    ours = layer(grid)
    theirs = functional.conv_transpose2d(grid, layer.weight, layer.bias, stride=2, padding=1)
    torch.testing.assert_close(ours, theirs)
    inputs, direction = [grid, *layer.parameters()], torch.randn_like(ours)
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, direction), torch.autograd.grad(theirs, inputs, direction)
    )


@pytest.mark.parametrize("shape", [(32, 5, 2, 2), (33, 2, 4, 4), (64, 16, 5, 8)])
def test_doubling_many_images_without_gradients_is_one_too(shape):
    torch.manual_seed(0)
    first, second = Doubling(shape[1], 4).double(), Doubling(4, 3).double()
    ours = theirs = torch.randn(shape).double()
    with torch.no_grad():
        for layer in (first, second):
            ours = layer(ours)
            theirs = functional.conv_transpose2d(theirs, layer.weight, layer.bias, 2, 1)
    torch.testing.assert_close(ours, theirs)
