"""The attack with restarts, on linear networks whose best attack is known."""

import torch

from oodrepro.attacks.adaptive import restarted_pgd
from oodrepro.config.pretrained_verifier import RestartedPgd

IMAGES, LABELS = torch.full((1, 3, 1, 1), 0.5), torch.zeros(1).long()


def classifier(images):
    """Class 1 wins past a red of 0.52, and class 2 past a green of 0.54."""
    red, green, _ = images.flatten(1).unbind(1)
    return 100 * torch.stack([0 * red, red - 0.52, green - 0.54], 1)


def verify(images, labels):
    """It likes blue, and never accepts class 1."""
    return images[:, 2, 0, 0] - 10 * (labels == 1)


def attacked(budget, restarts):
    settings = RestartedPgd(steps=20, restarts=restarts)
    return restarted_pgd(settings, budget, classifier, verify, 0, 1, IMAGES, LABELS)


def test_a_budget_that_is_too_small_leaves_the_image():
    assert torch.equal(attacked(0.01, restarts=1), IMAGES)


def test_a_restart_finds_the_class_that_the_verifier_accepts():
    for restarts, label in ((0, 1), (1, 2)):
        found = attacked(0.1, restarts)
        assert classifier(found).argmax() == label
        assert (found - IMAGES).abs().max() <= 0.1 + 1e-6
        torch.testing.assert_close(found[0, 2, 0, 0], torch.tensor(0.6))
