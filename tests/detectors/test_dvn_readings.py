import numpy as np
import pytest
import torch
from torchvision.transforms.functional import normalize

import toys
from oodrepro.compute.runtime import as_input
from oodrepro.detectors.dvn import Dvn
from oodrepro.detectors.dvn_readings import (
    ClassThresholds,
    LikelihoodRatio,
    NormalisedNegatives,
    Reconstruction,
)
from oodrepro.detectors.probe import Probe
from oodrepro.measure.decisions import Calibrated
from oodrepro.networks.vae import LabelledDecoder
from oodrepro.training.dvn_terms import LabelProbe
from oodrepro.training.loop import backpropagate, make_optimiser, train
from oodrepro.training.objective import Examples

TEST = toys.digits("test")


def reading(kind, samples=10, verifier="dvn"):
    probe = Probe(toys.trained("cross_entropy"))
    return kind(probe, toys.trained(verifier), samples, "aggregate")


def test_the_ratio_is_a_posterior_over_the_labels_times_their_number():
    images, detector = TEST.images[:4], reading(LikelihoodRatio)
    ratios = [detector.verify(Examples(images, torch.full((4,), y))) for y in range(10)]
    np.testing.assert_allclose(np.exp(ratios).mean(0), 1)


def test_the_reconstruction_error_is_that_of_the_picture():
    pairs = toys.head(TEST, 4)
    images = as_input(pairs.images)
    error = torch.dist(toys.trained("dvn").reconstruct(images, pairs.targets), images) ** 2
    assert -reading(Reconstruction).verify(pairs).sum() == pytest.approx(error.item(), rel=1e-4)


def test_the_diagnostic_normalises_only_what_the_verifier_sees_of_the_negatives():
    images, plain, diagnostic = TEST.images[:8], reading(Dvn), reading(NormalisedNegatives)
    normalised = normalize(images.float(), [125.3, 123.0, 113.9], [63.0, 62.1, 66.7])
    expected = plain.verify(Examples(normalised, plain.probe.predict(images)))
    np.testing.assert_allclose(diagnostic.score_negatives(images), expected, rtol=1e-5)
    np.testing.assert_array_equal(diagnostic.score(images), plain.score(images))


def test_one_threshold_on_class_shares_keeps_as_much_of_each_class():
    held_out = toys.head(TEST, 300)
    detector = reading(ClassThresholds, samples=1).fit(held_out, held_out)
    labels, scores = detector.probe.predict(held_out.images), detector.score(held_out.images)
    kept = Calibrated.on(held_out.images, detector, 0.8).accepts(scores)
    assert [kept[labels == y].mean() for y in range(10)] == pytest.approx([0.8] * 10, abs=0.06)


def test_only_batch_statistics_make_a_score_depend_on_its_neighbours():
    def shift(verifier):
        detector, (images, labels) = reading(Dvn, 2, verifier), toys.head(TEST, 8)
        strangers = torch.cat([as_input(images[:1]), toys.patches()[:7]])
        return abs(np.diff([detector.verify(Examples(x, labels))[0] for x in (images, strangers)]))

    assert shift("dvn_reading_plain") < 1e-3 < shift("dvn_reading_batch_statistics")


def test_further_steps_move_the_critic_alone():
    network = toys.untrained("dvn_reading_lambda_100").train()
    optimiser = make_optimiser(network, network.spec.recipe)
    backpropagate(network, *toys.head(TEST, 32))
    optimiser.step()
    network.after_step(optimiser)
    steps = {name: int(optimiser.state[p].get("step", 0)) for name, p in network.named_parameters()}
    assert {steps[name] for name in steps if name.startswith("critic")} == {5}
    assert {steps[name] for name in steps if name.startswith(("encoder", "decoder"))} == {1}


def test_the_label_reaches_every_layer_of_the_labelled_decoder():
    decoder = LabelledDecoder(32, 4, 3, width=0.1)
    decoder(torch.randn(3, 4), torch.eye(3)).square().sum().backward()
    assert [bool(layer.weight.grad.any()) for layer in decoder.modulations] == [True] * 4


@pytest.mark.parametrize(("distance", "best"), [(0, 50), (1, 84.1)])
def test_the_probe_reaches_the_accuracy_of_bayes_rule(distance, best):
    labels = torch.arange(4000) % 2
    means = distance * (2.0 * labels[:, None] - 1)
    examples = Examples(torch.stack([means, torch.zeros_like(means)], dim=1), labels)
    spec = toys.untrained("dvn", epochs=3, learning_rate=0.01).spec
    train(probe := LabelProbe(spec, 2, latent=1, hidden=16), examples)
    assert probe.assess(examples)["probe_accuracy"] == pytest.approx(best, abs=2.5)
