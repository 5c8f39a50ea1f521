import pytest
import torch

from oodrepro.attacks.adaptive import adaptive_pgd
from oodrepro.config.attacks import AdaptivePgd

SETTINGS = AdaptivePgd(budget=0.1, steps=20)


def classifier(images):
    """Reads red alone: class 1 once it is above a half."""
    red = 100 * (images[:, 0].mean((1, 2)) - 0.5)
    return torch.stack([-red, red, red - 50], dim=1)


def verify(images, labels):
    """Wants green for class 1, and none for any other."""
    return images[:, 1].mean((1, 2)) * torch.where(labels == 1, 1, -1)


def attacked(grey):
    images = torch.full((1, 3, 4, 4), grey)
    return adaptive_pgd(SETTINGS, classifier, verify, images, torch.tensor([0]))


def test_it_fools_the_classifier_and_spends_its_budget_on_the_verifier():
    result = attacked(0.45)
    red, green, blue = result.mean((0, 2, 3)).tolist()
    assert classifier(result).argmax() == 1
    assert red <= 0.55 + 1e-6
    assert (green, blue) == pytest.approx((0.55, 0.45))


def test_a_failure_returns_the_clean_image():
    assert (attacked(0.3) == 0.3).all()
