"""The pretrained verifier's mathematics, against SciPy and scikit-learn."""

import numpy as np
import pytest
import torch
from detectors.test_contract import ready
from scipy.spatial.distance import cdist
from sklearn.covariance import EmpiricalCovariance
from sklearn.neighbors import NearestNeighbors
from torch.nn.functional import normalize

import toys
from oodrepro.detectors.encoded import evenly_chosen
from oodrepro.detectors.likeness import Likeness
from oodrepro.measure.cells import score_with_gradient
from oodrepro.methods.records import PRETRAINED


def test_the_four_likenesses():
    labels = torch.tensor([0] * 60 + [1] * 20 + [2] * 40)[torch.randperm(120)]
    features, points = (
        normalize(torch.randn(120, 5) + labels[:, None]),
        normalize(torch.randn(7, 5)),
    )
    found = Likeness.fitted(features, labels, 4)(points)

    x, y, points = features.double().numpy(), labels.numpy(), points.double().numpy()
    means = np.stack([x[y == label].mean(0) for label in range(3)])
    centre = means.mean(0, keepdims=True)
    within, overall = (
        EmpiricalCovariance(assume_centered=True).fit(x - mean).covariance_
        for mean in (means[y], centre)
    )
    ridge = 3 * np.trace(within) / 5 * np.eye(5)
    own = cdist(points, means, "mahalanobis", VI=np.linalg.inv(within + ridge)) ** 2
    background = cdist(points, centre, "mahalanobis", VI=np.linalg.inv(overall + ridge)) ** 2
    searches = (
        NearestNeighbors(n_neighbors=count, metric="cosine").fit(x[y == label])
        for label, count in enumerate((3, 1, 2))
    )
    near = np.stack([1 - search.kneighbors(points)[0].mean(1) for search in searches], 1)
    rivals = np.stack([np.delete(near, label, 1).max(1) for label in range(3)], 1)
    expected = {
        "distance": -np.log(own),
        "appearance": background - own,
        "neighbours": near,
        "label": near - rivals,
    }
    for kind, values in expected.items():
        np.testing.assert_allclose(found[kind][:, :3], values, atol=1e-5, err_msg=kind)
    assert (found["neighbours"][:, 3] == -1).all(), "a class without images"


def test_a_small_class_leaves_its_share_to_the_others():
    labels = torch.tensor([0] * 100 + [1] * 10 + [2] * 100)
    assert labels[evenly_chosen(labels, 110)].bincount().tolist() == [50, 10, 50]
    assert labels[evenly_chosen(labels, 20)].bincount().tolist() == [20, 10, 20]


@pytest.mark.parametrize("name", PRETRAINED)
def test_an_attack_follows_the_score_itself(name):
    detector, images = ready(name)[0], toys.patches()[:6]
    pixels = images.clone().requires_grad_()
    score = score_with_gradient(detector, pixels, detector.probe.predict(images))
    np.testing.assert_allclose(score.detach(), detector.score(images), rtol=1e-3, atol=1e-3)
    (gradient,) = torch.autograd.grad(score.sum(), pixels)
    stepped = score_with_gradient(
        detector, pixels + 1e-4 * gradient.sign(), detector.probe.predict(images)
    )
    assert (stepped > score).all()


def test_neighbours_are_each_classs_nearest_however_uneven_the_classes():
    counts = torch.tensor([0, 300, 3, 41, 60, 1, 0, 170])
    labels = torch.arange(8).repeat_interleave(counts)[torch.randperm(int(counts.sum()))]
    features, new = (torch.nn.functional.normalize(torch.randn(n, 6)) for n in (len(labels), 5))
    found = Likeness.fitted(features, labels, 8)(new)["neighbours"]
    for label, rank in enumerate([0, 10, 1, 2, 2, 1, 0, 6]):
        nearest = (new @ features[labels == label].T).sort(descending=True).values[:, :rank]
        assert found[:, label].tolist() == pytest.approx(
            nearest.mean(1).nan_to_num(-1).tolist(), abs=1e-6
        )
