"""Each detector against its formula, written out the slow and plain way."""

import copy
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.covariance import EmpiricalCovariance
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KernelDensity as ReferenceDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch.distributions import Dirichlet

import toys
from oodrepro.detectors.base import threshold_keeping
from oodrepro.detectors.dirichlet import DirichletEntropy
from oodrepro.detectors.dvn import Dvn
from oodrepro.detectors.kd_pu import log_kernel_density
from oodrepro.detectors.learned_confidence import LearnedConfidence
from oodrepro.detectors.lid import intrinsic_dimension
from oodrepro.detectors.mahalanobis import Mahalanobis, TiedGaussians
from oodrepro.detectors.mc_dropout import McDropout
from oodrepro.detectors.msp import log_top_probability
from oodrepro.detectors.odin import Odin, SteppedSoftmax
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.relative_mahalanobis import RelativeMahalanobis
from oodrepro.detectors.tuning import RegressionDetector, merit
from oodrepro.measure.decisions import Calibrated
from oodrepro.training.objective import Examples


@pytest.fixture
def images():
    return toys.patches()[:10].clone()


def descend(loss, images, step):
    images = images.clone().requires_grad_()
    return (images - step * torch.autograd.grad(loss(images).sum(), images)[0].sign()).detach()


def test_maximum_softmax_ranks_probabilities_that_round_to_one():
    logits = torch.randn(20, 5, dtype=torch.float64)
    torch.testing.assert_close(log_top_probability(logits), logits.softmax(1).amax(1).log())
    confident = log_top_probability(torch.tensor([[50.0, 0], [60, 0], [200, 0]]))
    assert confident[0] < confident[1] < confident[2] < 0


@pytest.mark.parametrize(("temperature", "step"), [(1, 0), (10, 0.002), (1000, 0.05)])
def test_odin(temperature, step, images):
    model = toys.trained("cross_entropy")

    def loss(x):
        logits = model(x).double() / temperature
        return torch.nn.functional.cross_entropy(logits, logits.argmax(1), reduction="none")

    scores = SteppedSoftmax(Probe(model), temperature, step).score(images)
    np.testing.assert_allclose(scores, -loss(descend(loss, images, step)), rtol=1e-3)


def test_odin_chooses_the_best_setting_on_its_validation_images():
    probe, inside, outside = (
        Probe(toys.trained("cross_entropy")),
        toys.digits("test").images[:40],
        toys.patches()[:40],
    )
    odin = Odin(probe, [1, 1000], [0, 0.2]).tune([inside], outside)
    every = [SteppedSoftmax(probe, t, step) for t in (1, 1000) for step in (0, 0.2)]
    merits = [merit(each.score(inside), each.score(outside)) for each in every]
    assert merit(odin.score(inside), odin.score(outside)) == max(merits) > min(merits)


def test_a_regression_chooses_its_setting_on_the_half_that_it_was_not_fitted_to():
    class Column(RegressionDetector):
        setting_name = "column"

        def features(self, images, setting):
            return images[:, [setting]]

    positives, negatives = torch.randn(2, 200, 2)
    positives[:100, 0] += 10
    positives[:, 1] += 2
    assert Column(Probe(), [0, 1]).tune([positives], negatives).setting == 1


def test_a_stored_regression_decides_as_scikit_learn_does():
    features, is_positive = np.random.default_rng(0).normal(3, 2, (50, 4)), np.arange(50) < 20
    pipeline = make_pipeline(StandardScaler(), LogisticRegression(C=100, max_iter=1000))
    expected = pipeline.fit(features, is_positive).decision_function(features)
    ours = Mahalanobis(None, [0]).regress(features, is_positive)
    np.testing.assert_allclose(ours.log_odds(features), expected, rtol=1e-12)


def test_tied_gaussians_match_scikit_learn_even_when_singular():
    labels = torch.randint(3, (300,))
    features = (torch.randn(300, 4) + labels[:, None]).double()
    features = torch.cat([features, features[:, :1], torch.zeros(300, 1)], dim=1)
    means = torch.stack([features[labels == label].mean(0) for label in range(3)])
    reference = EmpiricalCovariance(assume_centered=True).fit(features - means[labels])
    points = torch.randn(20, 6, dtype=torch.float64)
    nearest = np.min([reference.mahalanobis(points - mean) for mean in means], axis=0)
    ours = TiedGaussians.fitted(features, labels).confidence(points)
    np.testing.assert_allclose(ours, -nearest / 2, rtol=1e-6)


def test_mahalanobis_steps_each_layer_on_its_own(images):
    model, train = toys.trained("cross_entropy"), toys.head(toys.digits("train"), 300)
    detector = Mahalanobis(Probe(model), [0.01]).fit(train, train)
    ours = detector.features(images, 0.01)
    assert ours.shape == (10, 5)
    for stage, layer in enumerate(detector.layers):

        def distance(x, stage=stage, layer=layer):
            return -layer.confidence(model.stage_features(x, stage))

        torch.testing.assert_close(ours[:, stage], -distance(descend(distance, images, 0.01)))


@pytest.mark.parametrize("dimension", [2, 5])
def test_lid_finds_the_dimension_of_a_subspace(dimension):
    basis = torch.linalg.qr(torch.randn(20, dimension)).Q.T
    references, points = torch.rand(20_000, dimension), 0.4 + 0.2 * torch.rand(100, dimension)
    estimate = intrinsic_dimension(points @ basis, references @ basis, neighbours=90)
    assert estimate.mean().item() == pytest.approx(dimension, rel=0.08)


def test_kernel_density_matches_scikit_learn():
    references, points = torch.randn(200, 3).double(), torch.randn(20, 3).double()
    normaliser = 3 * math.log(0.7 * math.sqrt(2 * math.pi))
    expected = ReferenceDensity(bandwidth=0.7).fit(references).score_samples(points) + normaliser
    np.testing.assert_allclose(log_kernel_density(points, references, 0.7), expected, rtol=1e-6)


def test_dirichlet_steps_by_equation_9_then_smooths(images):
    model = toys.trained("dirichlet")

    def surprise(x):
        alpha = model(x).double().exp()
        return alpha.sum(1).digamma() - alpha.amax(1).digamma()

    alpha = model(descend(surprise, images, 0.01)).double().exp()
    scores = DirichletEntropy(Probe(model), "log1p", 0.01).score(images)
    np.testing.assert_allclose(scores, -Dirichlet((alpha + 1).log()).entropy(), rtol=1e-4)


def test_learned_confidence_steps_towards_more_confidence(images):
    probe = Probe(toys.trained("learned_confidence"))
    plain, stepped = (LearnedConfidence(probe, step).score(images) for step in (0, 0.00025))
    assert (plain < stepped).all()
    assert (stepped < 0).all()


def test_mc_dropout_agrees_with_dropout_left_on(images):
    model = toys.trained("mc_dropout")
    head, features = copy.deepcopy(model.backbone.head).train(), model.backbone.embed(images)
    predictions = head(features.expand(4000, -1, -1)).argmax(2)
    agreement = (predictions == predictions.mode(0).values).double().mean(0)
    np.testing.assert_allclose(McDropout(Probe(model), 4000).score(images), agreement, atol=0.04)


@pytest.mark.parametrize("count", [1, 20, 22, 100, 999])
def test_the_threshold_is_the_largest_that_keeps_95_percent(count):
    scores = np.random.default_rng(count).normal(size=count)
    threshold = threshold_keeping(scores, 0.95)
    assert np.mean(scores > threshold) < 0.95 <= np.mean(scores >= threshold)


@pytest.mark.slow
def test_dvn_scores_the_predicted_label_and_keeps_95_percent_of_fresh_images():
    probe, verifier = Probe(toys.trained("cross_entropy")), toys.trained("dvn")
    test = toys.digits("test")
    held_out, fresh = (Examples(*(part[start::2] for part in test)) for start in (0, 1))
    detector = Dvn(probe, verifier, 3, "aggregate")
    predicted = Examples(fresh.images, probe.predict(fresh.images))
    np.testing.assert_array_equal(detector.score(fresh.images), verifier.bound(predicted, 3))
    details = Calibrated.on(held_out.images, detector, 0.95).details(fresh.images, fresh.images)
    assert details["threshold"] == threshold_keeping(detector.score(held_out.images), 0.95)
    assert details["clean_accepted"] == pytest.approx(95, abs=4)
    gaussian = Dvn(probe, verifier, 3, "gaussian")
    assert (gaussian.score(fresh.images) != detector.score(fresh.images)).all()


@pytest.mark.parametrize("count", [20, 60, 66, 400])
def test_relative_mahalanobis_prefers_the_classes_however_few_the_images(count):
    torch.manual_seed(count)
    means, labels = 3 * torch.randn(4, 64), torch.arange(count) % 4
    probe = SimpleNamespace(device="cpu", tensors=lambda hidden: SimpleNamespace(hidden=hidden))
    train = Examples(means[labels] + torch.randn(count, 64), labels)
    detector = RelativeMahalanobis(probe).fit(train, train)
    usual, between = means.repeat(25, 1), means.mean(0).expand(100, -1)
    first, second = (detector.score(each + torch.randn(100, 64)) for each in (usual, between))
    assert first.min() > second.max()
