from functools import cache

import numpy as np
import pytest
import torch
from scipy import fft, special, stats
from scipy.spatial.distance import mahalanobis

import toys
from oodrepro.compute.runtime import as_input
from oodrepro.config.feature_verifier import BLACK_BOX_EVIDENCE, EVIDENCE, WEIGHTS
from oodrepro.detectors.calibration import LowerTail, conformal
from oodrepro.detectors.class_density import ClassDensity
from oodrepro.detectors.feature_verifier import FeatureVerifier
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.summaries import log_odds, spectrum, stage_summary
from oodrepro.measure.cells import score_with_gradient
from oodrepro.measure.decisions import Calibrated
from oodrepro.training.loop import train
from oodrepro.training.objective import Examples


def test_the_spectrum_is_that_of_scipys_dct_on_every_patch():
    images = torch.rand(2, 3, 6, 7, dtype=torch.float64)
    patches = np.lib.stride_tricks.sliding_window_view(images.numpy(), (4, 4), axis=(2, 3))
    magnitudes = np.abs(fft.dctn(patches, axes=(1, 4, 5), norm="ortho")).mean((2, 3))
    np.testing.assert_allclose(spectrum(images), np.log(magnitudes.reshape(2, 48) + 1e-3))


def test_scaling_a_stage_changes_only_its_log_length():
    stage = torch.rand(3, 5, 4, 4)
    change = stage_summary([2 * stage]) - stage_summary([stage])
    np.testing.assert_allclose(change, [[0] * 10 + [np.log(2)]] * 3, atol=1e-5)


def test_log_odds_are_those_of_the_softmax():
    logits, labels = torch.randn(5, 4, dtype=torch.float64), torch.tensor([0, 1, 2, 3, 0])
    expected = special.logit(special.softmax(logits.numpy(), axis=1)[np.arange(5), labels])
    np.testing.assert_allclose(log_odds(logits, labels), expected)


def test_closeness_is_the_mahalanobis_distance_from_the_labels_mean():
    labels = torch.arange(3000) % 3
    features = torch.randn(3000, 4) @ (torch.eye(4) + 0.3) + labels[:, None]
    means = np.stack([features[labels == label].mean(0) for label in range(3)])
    inverse = np.linalg.inv(np.cov((features.numpy() - means[labels]).T))
    asked = torch.tensor([2, 0, 0, 1])
    expected = [mahalanobis(features[i], means[y], inverse) ** 2 for i, y in enumerate(asked)]
    closeness = ClassDensity.fitted(features, labels, 3).closeness(features[:4], asked)
    np.testing.assert_allclose((-closeness).exp(), expected, rtol=2e-3)


@pytest.mark.parametrize("images", [8, 19, 20])
def test_with_no_more_images_than_features_the_ridge_is_one(images):
    features, asked = torch.randn(images, 20) @ torch.randn(20, 20), 3 * torch.randn(5, 20)
    centred = (features - features.mean(0)).numpy()
    deviations = centred.std(0, ddof=1)
    inverse = np.linalg.inv(np.cov(centred.T, ddof=0) + np.diag(deviations**2))
    expected = [mahalanobis(point, features.mean(0), inverse) ** 2 for point in asked]
    density = ClassDensity.fitted(features, torch.zeros(images).long(), 1)
    closeness = density.closeness(asked, torch.zeros(5).long())
    np.testing.assert_allclose((-closeness).exp(), expected, rtol=1e-3)


def test_a_density_survives_few_images_dead_features_and_an_absent_class():
    features = torch.cat([torch.randn(6, 30), torch.zeros(6, 2)], dim=1)
    density = ClassDensity.fitted(features, torch.tensor([0, 0, 0, 1, 1, 1]), 3)
    assert density.closeness(torch.randn(3, 32), torch.arange(3)).isfinite().all()


def test_a_share_follows_the_distribution_and_still_ranks_beyond_it():
    tail = LowerTail(torch.randn(20_000, dtype=torch.float64))
    points = torch.tensor([-1.5, 0, 1])
    np.testing.assert_allclose(tail.log_share(points).exp(), stats.norm.cdf(points), atol=0.015)
    assert (tail.log_share(torch.tensor([-1e4, -100, -10])).diff() > 0).all()


@pytest.mark.parametrize("references", [5, 19, 20, 39, 200])
def test_the_threshold_keeps_95_percent_and_agrees_with_the_p_value(references):
    generator, kept = np.random.default_rng(references), []
    for _ in range(400):
        reference, fresh = generator.normal(size=references), generator.normal(size=100)
        calibrated = Calibrated(None, 0.95, reference)
        accepted = calibrated.accepts(fresh)
        np.testing.assert_array_equal(accepted, conformal(reference, fresh) > 0.05)
        np.testing.assert_array_equal(accepted, fresh >= calibrated.threshold)
        kept.append(accepted.mean())
    # The exact rate, which is never below 95%.
    assert np.mean(kept) == pytest.approx(1 - (references + 1) // 20 / (references + 1), abs=0.007)


@cache
def parts():
    whole = toys.digits("train")
    order = torch.randperm(len(whole.images), generator=torch.Generator().manual_seed(0))
    fit, held_out, fresh = (
        Examples(whole.images[rows], whole.targets[rows]) for rows in order.split([600, 300, 300])
    )
    encoders = toys.untrained("encoders", epochs=5)
    train(encoders, fit)
    return encoders, fit, held_out, fresh


def fitted(evidence=EVIDENCE, probe=None):
    encoders, fit, held_out, _ = parts()
    probe = probe or Probe(toys.trained("cross_entropy"))
    return FeatureVerifier(probe, encoders, evidence).fit(fit, held_out)


def calibrated(verifier):
    return Calibrated.on(parts()[2].images, verifier, 0.95)


@pytest.mark.slow
def test_it_keeps_fresh_images_and_rejects_others():
    guard = calibrated(fitted())
    details = guard.details(parts()[3].images, toys.patches()[:50])
    assert details["threshold"] == np.sort(guard.detector.score(parts()[2].images)[150:])[6]
    assert details["clean_accepted"] == pytest.approx(95, abs=5)
    assert details["negatives_accepted"] == 0
    assert sum(details["negatives_rejected_by"].values()) == pytest.approx(100)


def test_it_names_the_evidence_that_rejects():
    verifier, (images, labels) = fitted(BLACK_BOX_EVIDENCE), parts()[3]
    mislabelled = Examples(images, (labels + 5) % 10)
    noisy = Examples((as_input(images) + 0.05 * torch.randn(images.shape)).clamp(0, 1), labels)
    # Against 5% under the true label. The toy encoders, and so this share, vary with the CPU.
    assert calibrated(verifier).accepts(verifier.verify(mislabelled)).mean() < 0.2
    assert verifier.explain(mislabelled).reasons.count("label") > 0.9 * len(images)
    assert verifier.explain(noisy).reasons.count("spectrum") > 0.9 * len(images)


def test_the_score_is_a_weighted_power_mean_of_its_parts():
    probe, images = Probe(toys.trained("cross_entropy")), parts()[3].images[:20]
    shares = np.exp([fitted([kind], probe).score(images) for kind in EVIDENCE])
    expected = stats.pmean(shares, -0.25, weights=np.array(list(WEIGHTS.values()))[:, None])
    np.testing.assert_allclose(fitted(probe=probe).score(images), np.log(expected))


def test_the_black_box_needs_only_labels():
    labels = Probe(answer=Probe(toys.trained("cross_entropy")).predict)
    images = parts()[3].images[:20]
    scores = fitted(BLACK_BOX_EVIDENCE, labels).score(images)
    np.testing.assert_array_equal(scores, fitted(BLACK_BOX_EVIDENCE).score(images))


def test_an_attack_follows_the_very_score_that_is_reported():
    verifier, images = fitted(), as_input(parts()[3].images[:8])
    watched = images.clone().requires_grad_()
    scores = score_with_gradient(verifier, watched, verifier.probe.predict(images))
    np.testing.assert_allclose(scores.detach(), verifier.score(images), rtol=1e-4, atol=1e-6)
    (gradient,) = torch.autograd.grad(scores.sum(), watched)
    assert gradient.isfinite().all()
    assert gradient.flatten(1).any(1).all()
