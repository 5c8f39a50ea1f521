"""Each baseline that pytorch-ood also has, on a real hub model. Their side is timm's own network.

Their scores are larger for outliers. The model takes 32x32 images here, to keep the test short.
"""

import copy

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.transforms import Normalize

import hub_models
from oodrepro.adapters.reading import ModelReading
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import BENCHMARK_SHAPE
from oodrepro.detectors.ash import Ash
from oodrepro.detectors.energy import Energy
from oodrepro.detectors.gram import Gram
from oodrepro.detectors.knn import NearestNeighbours
from oodrepro.detectors.mahalanobis import Mahalanobis
from oodrepro.detectors.max_logit import MaximumLogit
from oodrepro.detectors.msp import MaximumSoftmax
from oodrepro.detectors.odin import SteppedSoftmax
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.react import ReAct
from oodrepro.detectors.relative_mahalanobis import RelativeMahalanobis
from oodrepro.detectors.vim import VirtualLogit
from oodrepro.guard.own_model import open_model
from oodrepro.training.objective import Examples

theirs = pytest.importorskip("pytorch_ood.detector")

OUTPUTS = {"albatross": 146, "goldfinch": 11, "indigo_bunting": 14}
# More than the last hidden layer is wide, since they invert its covariance whole.
TRAIN = 700

pytestmark = pytest.mark.slow


def crops(count, seed):
    """Squares of the two photographs, at several scales."""
    random, photographs = np.random.default_rng(seed), hub_models.photographs()
    corners = random.integers((0, 0, 32), (120, 290, 128), (count, 3))
    squares = [
        np.asarray(photographs[index % 2].resize((32, 32), box=(x, y, x + side, y + side)))
        for index, (x, y, side) in enumerate(corners.tolist())
    ]
    return torch.tensor(np.stack(squares)).permute(0, 3, 1, 2) / 255


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    network, folder = copy.deepcopy(hub_models.real_resnet()), tmp_path_factory.mktemp("resnet")
    network.pretrained_cfg["input_size"] = (3, 32, 32)
    pytest.importorskip("timm").models._hub.save_for_hf(network, folder, safe_serialization=True)
    classes, cpu = Classes(list(OUTPUTS)), torch.device("cpu")
    return Probe(open_model(folder, classes, None, BENCHMARK_SHAPE, cpu, ModelReading()))


@pytest.fixture(scope="module")
def network():
    """Five stages, and then the head."""
    net, columns = hub_models.real_resnet(), list(OUTPUTS.values())
    head = nn.Linear(512, len(columns))
    head.load_state_dict({name: tensor[columns] for name, tensor in net.fc.state_dict().items()})
    normalise = Normalize(net.pretrained_cfg["mean"], net.pretrained_cfg["std"])
    stem = nn.Sequential(normalise, net.conv1, net.bn1, net.act1)
    stages = (stem, nn.Sequential(net.maxpool, net.layer1), net.layer2, net.layer3, net.layer4)
    whole = nn.Sequential(*stages, nn.Sequential(nn.Flatten(), head))
    return copy.deepcopy(whole).requires_grad_(False)


@pytest.fixture(scope="module")
def train():
    return Examples(crops(TRAIN, 0), torch.arange(TRAIN) % len(OUTPUTS))


@pytest.fixture(scope="module")
def held_out():
    return Examples(crops(12, 1), torch.arange(12) % len(OUTPUTS))


@pytest.fixture(scope="module")
def images():
    return crops(10, 2)


@pytest.fixture(scope="module")
def stage_means(network, train, images):
    """Of the training images, and of the tested ones, at each stage."""
    maps, means = torch.cat([train.images, images]), []
    for stage in network[:-1]:
        maps = stage(maps)
        means.append(maps.mean((2, 3)).split(TRAIN))
    return means


def assert_opposite(ours, reference, rtol=2e-3):
    np.testing.assert_allclose(ours, -reference.detach().numpy(), rtol=rtol, atol=1e-3)


def test_scores_of_the_logits(probe, network, images):
    softmax = np.exp(MaximumSoftmax(probe).score(images))
    assert_opposite(softmax, theirs.MaxSoftmax(network)(images))
    assert_opposite(MaximumLogit(probe).score(images), theirs.MaxLogit(network)(images))
    assert_opposite(Energy(probe).score(images), theirs.EnergyBased(network)(images))


def test_odin(probe, network, images):
    ours = np.exp(SteppedSoftmax(probe, temperature=2, step=0.002).score(images))
    assert_opposite(ours, theirs.ODIN(network, eps=0.002, temperature=2)(images))


def test_react(probe, network, train, held_out, images):
    ours = ReAct(probe, quantile=0.98).fit(train, held_out)
    reference = theirs.ReAct(network[:-1], network[-1], percentile=0.98).fit([train])
    assert_opposite(ours.score(images), reference(images))


def test_ash(probe, network, images):
    reference = theirs.ASH(network[:-1], network[-1], "ash-s", 0.95)
    assert_opposite(Ash(probe, shares=[0.95]).score(images), reference(images))


def test_knn(probe, train, held_out, images, stage_means):
    fitted, tested = stage_means[-1]
    reference = theirs.KNN(None, k=20).fit_features(fitted, train.targets)
    ours = NearestNeighbours(probe, 20).fit(train, held_out)
    assert_opposite(ours.score(images), reference.predict_features(tested))


@pytest.fixture
def in_double(monkeypatch):
    """They compute in float32, which is too coarse for the smallest eigenvalues."""

    def switch():
        monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
        torch.set_default_dtype(torch.float64)

    yield switch
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(("count", "principal"), [(TRAIN, 256), (40, 20)])
def test_vim(count, principal, probe, network, train, held_out, images, stage_means, in_double):
    train = train if count == TRAIN else Examples(*(tensor[:count] for tensor in train))
    ours = VirtualLogit(probe, 0.5).fit(train, held_out).score(images)
    in_double()
    fitted, tested = stage_means[-1]
    # This model's logits are negative, so ours moves their zero.
    weight, bias = (tensor.detach() for tensor in network[-1].parameters())
    reference = theirs.ViM(None, principal, weight, bias - bias.mean())
    reference.fit_features(fitted[:count], train.targets)
    logits = fitted[:count].double() @ weight.double().T + (bias - bias.mean())
    reference.alpha *= 1 - logits.mean().clamp(max=0) / logits.amax(1).mean()
    assert_opposite(ours - bias.mean().item(), reference.predict_features(tested))


def test_both_mahalanobis_distances(probe, train, held_out, images, stage_means, in_double):
    layers = Mahalanobis(probe, [0]).fit(train, held_out).features(images, 0)
    relative = RelativeMahalanobis(probe).fit(train, held_out).score(images)
    in_double()

    def distances(kind, fitted, tested):
        # A channel that never fires in training is dropped here, and has their fixed ridge there.
        fitted, tested = (1000 * means[:, fitted.std(0) > 0].double() for means in (fitted, tested))
        # They do not divide the covariance by the number of images.
        return TRAIN * kind(None).fit_features(fitted, train.targets).predict_features(tested)

    for ours, means in zip(layers.T, stage_means, strict=True):
        assert_opposite(ours, distances(theirs.Mahalanobis, *means), rtol=0.01)
    assert_opposite(relative, distances(theirs.RMD, *stage_means[-1]) / 2, rtol=0.01)


def test_gram(probe, network, train, held_out, images):
    few = Examples(*(tensor[:30] for tensor in train))
    ours = Gram(probe, 3).fit(few, held_out)
    *stages, head = copy.deepcopy(network).double()
    reference = theirs.Gram(head, stages, len(OUTPUTS), [1, 2, 3])
    # They scale each stage by a random tenth of the training set; here it is by `held_out`.
    reference.validation_fraction = 0
    reference.fit([(few.images.double(), few.targets)])
    usual = []
    for alone in torch.eye(len(stages)):
        reference.layer_norm = 1 / alone
        usual.append(reference(held_out.images.double()).mean())
    reference.layer_norm = torch.stack(usual)
    assert_opposite(ours.score(images), reference(images.double()), rtol=0.01)
