"""Our scores against pytorch-ood's, on one model. Theirs are larger for outliers."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

import toys
from oodrepro.compute.runtime import as_input
from oodrepro.detectors.ash import Ash
from oodrepro.detectors.energy import Energy
from oodrepro.detectors.gram import Gram
from oodrepro.detectors.knn import NearestNeighbours
from oodrepro.detectors.max_logit import MaximumLogit
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.react import ReAct
from oodrepro.detectors.relative_mahalanobis import RelativeMahalanobis
from oodrepro.detectors.vim import VirtualLogit
from oodrepro.training.objective import Examples

theirs = pytest.importorskip("pytorch_ood.detector")

TRAIN = 600

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model():
    return toys.trained("cross_entropy")


@pytest.fixture(scope="module")
def train():
    images, labels = toys.head(toys.digits("train"), TRAIN)
    return Examples(as_input(images), labels)


@pytest.fixture(scope="module")
def held_out():
    return Examples(*(tensor[-200:] for tensor in toys.digits("train")))


@pytest.fixture(scope="module")
def images():
    return torch.cat([as_input(toys.digits("test").images[:30]), toys.patches()[:30]])


def assert_opposite(ours, reference):
    np.testing.assert_allclose(ours, -reference.detach().numpy(), rtol=2e-3, atol=1e-3)


def test_energy(model, images):
    assert_opposite(Energy(Probe(model)).score(images), theirs.EnergyBased(model)(images))


def test_maximum_logit(model, images):
    assert_opposite(MaximumLogit(Probe(model)).score(images), theirs.MaxLogit(model)(images))


def around_the_hidden_layer(model):
    return (lambda x: model.embed(x)[:, :, None, None]), (lambda z: model.head(z.flatten(1)))


def test_react(model, train, held_out, images):
    ours = ReAct(Probe(model), quantile=0.8).fit(train, held_out)
    reference = theirs.ReAct(*around_the_hidden_layer(model), percentile=0.8).fit([train])
    assert_opposite(ours.score(images), reference(images))


@pytest.mark.parametrize("share", [0.65, 0.9])
def test_ash(model, images, share):
    reference = theirs.ASH(*around_the_hidden_layer(model), "ash-s", share)
    assert_opposite(Ash(Probe(model), shares=[share]).score(images), reference(images))


def test_knn(model, train, held_out, images):
    ours = NearestNeighbours(Probe(model), 20).fit(train, held_out)
    embed = model.backbone.embed
    reference = theirs.KNN(embed, k=20).fit_features(embed(train.images), train.targets)
    assert_opposite(ours.score(images), reference(images))


def test_vim(model, train, held_out, images, monkeypatch):
    ours = VirtualLogit(Probe(model), 0.5).fit(train, held_out).score(images)
    backbone = copy.deepcopy(model.backbone).double()
    # They cast to float32, which is too coarse to tell the smallest eigenvalues apart.
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    reference = theirs.ViM(backbone.embed, backbone.features // 2, *backbone.head.parameters())
    reference.fit_features(backbone.embed(train.images.double()), train.targets)
    assert_opposite(ours, reference(images.double()))


def test_relative_mahalanobis(model, train, held_out, images):
    ours = RelativeMahalanobis(Probe(model)).fit(train, held_out)

    def embed(batch):
        # Large enough that their fixed ridge changes nothing.
        return 1000 * model.backbone.embed(batch)

    reference = theirs.RMD(embed).fit_features(embed(train.images), train.targets)
    # They neither divide the covariance by the number of images nor halve the distance.
    expected = -reference(images) * TRAIN / 2
    np.testing.assert_allclose(ours.score(images), expected, rtol=0.01, atol=0.05)


def test_gram(model, train, held_out, images):
    ours = Gram(Probe(model), 10).fit(train, held_out)
    backbone = copy.deepcopy(model.backbone).double()
    layers = [nn.Sequential(backbone.normalise, backbone.stages[0]), *backbone.stages[1:]]
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), backbone.head)
    reference = theirs.Gram(head, layers, 10, list(range(1, 11)))
    # They scale each layer by a random tenth of the training set; here it is by `held_out`.
    reference.validation_fraction = 0
    reference.fit([(train.images.double(), train.targets)])
    usual = []
    for alone in torch.eye(len(layers)):
        reference.layer_norm = 1 / alone
        usual.append(reference(as_input(held_out.images).double()).mean())
    reference.layer_norm = torch.stack(usual)
    np.testing.assert_allclose(
        ours.score(images), -reference(images.double()), rtol=0.01, atol=0.01
    )
