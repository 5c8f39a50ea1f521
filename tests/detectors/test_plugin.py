"""What a plain class is handed, and what it is told when it breaks the protocol."""

from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import toys
from oodrepro import UserError
from oodrepro.compute.runtime import as_input
from oodrepro.config.classifiers import Classifiers
from oodrepro.core.cells import CAPTIONER
from oodrepro.detectors.plugin import OwnDetector
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.search import Search
from oodrepro.papers.registry import every_cell


class Released:
    """Only what the first release offered."""

    def __init__(self, model):
        self.model = model

    def fit(self, batches):
        self.mean = torch.cat([self.model.embed(images) for images, _ in batches]).mean(0)

    def score(self, images):
        return self.model(images).amax(1) - (self.model.embed(images) - self.mean).norm(dim=1)


class Gap:
    reads = "stage_means"

    def __init__(self, model):
        self.gap = torch.zeros(())

    def tune(self, positives, negatives):
        inside, outside = (torch.cat([s[0] for s in each]) for each in (positives, negatives))
        self.gap = inside.mean() - outside.mean()

    def score(self, stages):
        return self.gap * stages[0].zero_().add(1).mean(1)

    def state_dict(self):
        return {"gap": self.gap}

    def load_state_dict(self, state):
        self.gap = state["gap"]


@pytest.fixture(scope="module")
def probe():
    return Probe(toys.untrained("cross_entropy").eval().requires_grad_(False))


def plugged(plain, probe):
    detector = OwnDetector(probe, "Mine", "", {})
    detector.own = plain(probe.model)
    return detector


def test_the_released_protocol_scores_and_says_why_it_cannot_be_saved(probe):
    train = toys.head(toys.digits("train"), 20)
    detector, direct = plugged(Released, probe).fit(train, train), Released(probe.model)
    direct.fit([(as_input(train.images), None)])
    expected = direct.score(as_input(train.images))
    np.testing.assert_allclose(detector.score(train.images), expected, rtol=1e-5)
    with pytest.raises(UserError, match=r"Mine cannot be saved.*state_dict"):
        detector.state()


def test_it_is_tuned_and_restored_and_cannot_spoil_the_shared_pass(probe):
    inside, outside = toys.digits("test").images[:10], toys.patches()[:10]
    detector = plugged(Gap, probe)
    assert not detector.score(inside).any()
    detector.tune([inside], outside)
    means = [probe.model.stage_features(as_input(x), 0).mean() for x in (inside, outside)]
    for each in (detector, plugged(Gap, probe).restore(detector.state())):
        np.testing.assert_allclose(each.score(inside), float(means[0] - means[1]), rtol=1e-4)


def test_faults_are_named(probe):
    images = toys.patches()[:3]
    with pytest.raises(UserError, match="Did you mean 'hidden'"):
        plugged(type("Typo", (Gap,), {"reads": "hiden"}), probe).score(images)
    with pytest.raises(UserError, match="dictionary of tensors"):
        plugged(type("Loose", (Gap,), {"state_dict": lambda self: {"a": 1}}), probe).state()


class Centred:
    reads = "stage_means"

    def __init__(self, model):
        pass

    def score(self, stages):
        return (stages[-1] - stages[-1].mean(0)).norm(dim=1)


class Noisy(Centred):
    def score(self, stages):
        return torch.rand(len(stages[0]))


class Channel:
    reads = "hidden"

    def __init__(self, model, index=0, sign=1):
        self.index, self.sign = index, sign

    def score(self, hidden):
        return self.sign * hidden[:, self.index]


def test_a_score_that_depends_on_its_batch_is_refused_and_a_random_one_is_not(probe):
    real = toys.head(toys.digits("test"), 30)
    with pytest.raises(UserError, match="when other images share its batch"):
        OwnDetector(probe, f"{__name__}:Centred", "", {}).fit(real, real).score(real.images)
    torch.manual_seed(0)
    scores = OwnDetector(probe, f"{__name__}:Noisy", "", {}).fit(real, real).score(real.images)
    after = torch.rand(1)
    torch.manual_seed(0)
    np.testing.assert_array_equal([*scores, after.item()], [*torch.rand(30), *torch.rand(1)])


def test_a_search_keeps_the_combination_of_the_highest_auroc(probe):
    inside, outside = toys.head(toys.digits("test"), 20), toys.patches()[:20]
    values = {"sign": [1, -1], "index": [3, 2, 1, 0]}
    hidden = probe.model.embed(torch.cat([as_input(inside.images), outside]))
    index, sign = max(
        product(values["index"], values["sign"]),
        key=lambda each: roc_auc_score(np.arange(40) < 20, each[1] * hidden[:, each[0]]),
    )
    new = partial(Search, probe, f"{__name__}:Channel", "", {}, values)
    tuned = new().fit(inside, inside).tune([inside.images], outside)
    assert (index, sign) != (3, 1)
    for detector in (tuned, new().restore(tuned.state())):
        assert detector.details(None, None) == {"chosen": {"index": index, "sign": sign}}
        np.testing.assert_allclose(detector.score(outside), sign * hidden[20:, index], atol=1e-5)


def test_added_detectors_meet_every_backbone():
    own = {"detectors": {"mine": {"code": "mine.py:Mine", "tuned": True}}}
    cells = every_cell(toys.settings(own=own, methods=["react"]))
    for method, validations in (("mine", {"ood", "adversarial"}), ("react", {"none"})):
        added = [cell for cell in cells if cell.method == method]
        assert {cell.backbone for cell in added} == set(Classifiers.model_fields) - {CAPTIONER}
        assert {cell.validation for cell in added} == validations
    assert "ash" not in {cell.method for cell in cells}
