"""Lee et al.'s attacks on a linear classifier, where each has a closed form."""

import pytest
import torch
from torch import nn

import toys
from oodrepro.attacks.lee import Normalised, bim, cw, deepfool, fgsm, make_triples
from oodrepro.config import lee
from oodrepro.config.checkpoints import COLOURS
from oodrepro.networks.backbone import Backbone


def linear(classes=2, colours="densenet100"):
    backbone = Backbone([nn.Identity()], 3, classes).requires_grad_(False)
    mean, deviation = torch.tensor(COLOURS[colours]).view(2, 3, 1, 1)
    backbone.normalise.load_state_dict({"mean": mean, "deviation": deviation})
    return Normalised(backbone)


def right(model, count=6):
    x = 0.3 * torch.randn(count, 3, 1, 1)
    return x, model(x).argmax(1)


def towards_the_rival(model, labels):
    weight = model.backbone.head.weight
    return (weight[1 - labels] - weight[labels])[:, :, None, None]


@pytest.mark.parametrize(
    ("colours", "ends"), [("densenet100", (-1.98889, 2.12560)), ("resnet34", (-2.42907, 2.75373))]
)
def test_the_range_is_the_one_in_their_code(colours, ends):
    model = linear(colours=colours)
    assert (model.low.item(), model.high.item()) == pytest.approx(ends, abs=1e-5)


def test_fgsm_steps_in_pixels_and_counts_a_zero_gradient_as_positive():
    model = linear()
    model.backbone.head.weight[:, 0] = 0
    x, labels = right(model)
    expected = 0.05 * torch.where(towards_the_rival(model, labels) >= 0, 1, -1)
    change = model.pixels(fgsm(model, x, labels, 0.05)) - model.pixels(x)
    torch.testing.assert_close(change, expected)
    assert (change[:, 0] > 0).all()


def test_bim_takes_one_normalised_step_and_five_in_pixels():
    model = linear()
    x, labels = right(model)
    expected = towards_the_rival(model, labels).sign() * (0.01 + 0.05 / model.deviation)
    torch.testing.assert_close(bim(model, x, labels, 0.01, 6) - x, expected)


@pytest.mark.parametrize(("factor", "share"), [(6, 6), (0.5, 1 - 0.5**5)])
def test_deepfool_goes_a_multiple_of_the_way_to_the_boundary(factor, share):
    model = linear()
    x, labels = right(model)
    normal = towards_the_rival(model, labels)
    margin = model(x).diff().abs()[:, :, None, None]
    expected = share * margin * normal / normal.square().sum(1, keepdim=True)
    torch.testing.assert_close(deepfool(model, x, labels, 5, factor) - x, expected)


@pytest.mark.parametrize("steps", [8, 300])
def test_cw_keeps_the_iterate_after_the_first_of_lowest_loss(steps):
    model = linear(classes=4)
    x, labels = right(model)
    rows, rivals = torch.arange(len(x)), model(x).topk(2).indices[:, 1]
    plain, history = x.clone().requires_grad_(), []
    optimiser = torch.optim.Adam([plain], 0.01)
    for _ in range(steps):
        optimiser.zero_grad()
        logits = model(plain)
        loss = (logits[rows, labels] - logits[rows, rivals]).clamp(min=0).sum()
        loss.backward()
        optimiser.step()
        history.append((loss.item(), plain.detach().clone()))
    expected = min(history, key=lambda entry: entry[0])[1]
    torch.testing.assert_close(cw(model, x, labels, 0.01, steps), expected)


def test_a_triple_counts_only_if_all_three_images_behave():
    backbone = toys.trained("cross_entropy").backbone
    images, labels = toys.head(toys.digits("test"), 80)
    settings = lee.attack_settings("fgsm", "cifar10", "resnet34")
    settings |= {"step": 0.1, "twin_deviation": 0.8}
    triples = make_triples("fgsm", settings, backbone, images, labels, torch.Generator())
    clean, noisy, attacked = (backbone(x).argmax(1) == labels for x in triples[:3])
    assert torch.equal(triples.kept, clean & noisy & ~attacked)
    assert 0 < triples.kept.sum() < (clean & ~attacked).sum()
