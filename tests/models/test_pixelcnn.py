import torch

from oodrepro.networks.pixelcnn import PARAMETERS_PER_COMPONENT, PixelCnn, log_probability

LEVELS = torch.linspace(-1, 1, 256, dtype=torch.float64)


def test_a_pixel_sees_every_earlier_pixel_and_no_other():
    network = PixelCnn(classes=2, layers=5, channels=4, outputs=3).double()
    x = torch.rand(1, 3, 5, 5, dtype=torch.float64)
    jacobian = torch.autograd.functional.jacobian(lambda x: network(x, torch.tensor([0])), x)
    influence = jacobian.reshape(3, 25, 3, 25).abs().sum((0, 2)) > 0
    assert torch.equal(influence, torch.ones(25, 25, dtype=torch.bool).tril(-1))


def test_the_label_changes_the_prediction():
    network = PixelCnn(classes=2, layers=1, channels=4, outputs=3)
    torch.nn.init.normal_(network.layers[0].label.weight)
    first, second = network(torch.rand(1, 3, 4, 4).expand(2, -1, -1, -1), torch.arange(2))
    assert not torch.allclose(first, second)


def probability(parameters, red, green, blue):
    x = torch.stack(torch.broadcast_tensors(red, green, blue), dim=1)[:, :, None, None]
    return (
        log_probability(x, parameters[None, :, None, None].expand(len(x), -1, 1, 1)).exp().flatten()
    )


def test_one_component_is_a_product_of_binned_logistics_that_sum_to_one():
    parameters = torch.randn(PARAMETERS_PER_COMPONENT, dtype=torch.float64)
    # Wide enough that the plain difference of sigmoids below does not round to zero.
    parameters[4:7] = torch.tensor([0.5, 1, 1.5])
    means, scales, pull = parameters[1:4], (parameters[4:7] - 2).exp(), parameters[7:].tanh()

    def bins(mean, scale):
        inner = ((LEVELS[:-1] + 1 / 255 - mean) / scale).sigmoid()
        return torch.cat([torch.zeros(1), inner, torch.ones(1)]).diff()

    for r, g in [(0, 255), (100, 7), (255, 0)]:
        red, green = LEVELS[r], LEVELS[g]
        blue = bins(means[2] + pull[1] * red + pull[2] * green, scales[2])
        given = bins(means[0], scales[0])[r] * bins(means[1] + pull[0] * red, scales[1])[g]
        ours = probability(parameters, red, green, LEVELS)
        torch.testing.assert_close(ours / given, blue, rtol=1e-5, atol=1e-9)
        torch.testing.assert_close(ours.sum(), given, rtol=1e-5, atol=0)


def test_a_mixture_is_the_weighted_mean_of_its_components():
    parameters = torch.randn(PARAMETERS_PER_COMPONENT, 3, dtype=torch.float64)
    pixel = LEVELS[[30]], LEVELS[[200]], LEVELS
    parts = torch.stack([probability(component, *pixel) for component in parameters.T])
    expected = parameters[0].softmax(0) @ parts
    torch.testing.assert_close(
        probability(parameters.flatten(), *pixel), expected, atol=0, rtol=1e-9
    )
