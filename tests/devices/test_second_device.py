"""Everything that would run on a GPU, on a simulated one, against its result on the CPU."""

import copy
import sys
from functools import cache, partial
from unittest import mock

import numpy as np
import pytest
import torch
from detectors.test_contract import ONE_OF_EACH_CLASS, ready, reloaded
from second_device import SECOND, second_device
from torch import nn

import oodrepro
import own_files
import toys
from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.tapped import TappedModel
from oodrepro.attacks.adaptive import restarted_pgd
from oodrepro.attacks.generate import run_attack
from oodrepro.attacks.lee import make_triples
from oodrepro.compute import runtime
from oodrepro.config import lee
from oodrepro.config.pretrained_verifier import UNTRAINED, RestartedPgd
from oodrepro.core.cells import ATTACKS
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.detectors.msp import MaximumSoftmax
from oodrepro.detectors.odin import SteppedSoftmax
from oodrepro.detectors.plugin import OwnDetector
from oodrepro.detectors.probe import Probe
from oodrepro.measure.cells import score_with_gradient
from oodrepro.measure.decisions import Calibrated
from oodrepro.methods.networks import NETWORKS
from oodrepro.networks.backbones import ARCHITECTURES
from oodrepro.networks.folding import freeze
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.training.loop import train
from oodrepro.training.networks import build_network
from oodrepro.training.objective import Examples
from past import inputs
from past.test_past import close
from toys import network_spec

pytestmark = pytest.mark.slow

OWN = f"{toys.REPOSITORY}/examples/detector.py:NearestMean"
ONCE = {"epochs": 1}
SMALL = toys.settings(
    odin={"temperatures": [1000]},
    lid={"references": 20, "neighbours": [5]},
    kd_pu={"bandwidths": [0.5]},
    knn={"neighbours": 5},
    dvn={"score": {"samples": 2}, "network": {"prior_recipe": ONCE}},
    captions={"captioner": {"words": 4}, "network": {"text_recipe": ONCE, "prior_recipe": ONCE}},
)
# Their classes run other networks, or read other tensors, than in the first method of each.
OTHER_PATHS = ("dvn_captions", "dvn_pixelcnn", "dvn_bernoulli", "pretrained_verifier_strict")
MISTAKES = {
    "two devices": (lambda x: x + torch.ones(3), "same device"),
    "two devices in a list": (lambda x: torch.cat([x, torch.ones(3)]), "same device"),
    "a module left behind": (lambda x: nn.Linear(3, 1)(x), "same device"),
    "a sum kept on the host": (lambda x: torch.zeros(()).add_(x.sum()), "same device"),
    "values from the host": (
        lambda x: x.index_put([torch.arange(3)], torch.ones(3)),
        "same device",
    ),
    "indices on the device": (lambda x: torch.ones(3)[x.long()], "indices"),
    "a generator": (lambda x: torch.rand(3, generator=torch.Generator(), device=x.device), "gener"),
    "numpy": (lambda x: x.numpy(), "numpy"),
    "numpy by the way": (lambda x: np.mean([x, x]), "numpy"),
}


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.values(), ids=MISTAKES)
def test_the_simulation_refuses_what_cuda_does(mistake, message):
    mistake(torch.ones(3))
    with second_device(), pytest.raises((RuntimeError, TypeError), match=message):
        mistake(torch.ones(3, device=SECOND))


def test_the_simulation_allows_what_cuda_does():
    with second_device():
        x = torch.tensor([1.0, 2, 3], device=SECOND)
        x[:1] = torch.ones(1)
        picked = (x * torch.tensor(2))[torch.tensor([2, 0])]
        assert (picked.device, picked.cpu().device, picked.tolist()) == (SECOND, toys.CPU, [6, 2])


def few(name):
    return toys.head(toys.examples_for(name), 8)


@cache
def trained_there(name):
    """For one step, and then brought to the CPU."""
    with (
        second_device(),
        mock.patch.dict(ARCHITECTURES, resnet18=toys.shallow),
        mock.patch.object(toys, "settings", return_value=SMALL),
    ):
        network = toys.untrained(name, SECOND, epochs=1, shift=2, flip=True, cutout=4, clip_norm=1)
        back = build_network(network.spec, 10, toys.CPU)
        losses = train(network, few(name))
        assert network.device == SECOND
        assert np.isfinite([*losses, *network.assess(few(name)).values()]).all()
        before = copy.deepcopy(back.state_dict())
        back.load_state_dict(network.state_dict())
    assert any(not torch.equal(before[key], value) for key, value in back.named_parameters())
    return back.eval().requires_grad_(False)


@pytest.fixture
def quickly_trained(monkeypatch):
    monkeypatch.setattr(toys, "settings", lambda: SMALL)
    monkeypatch.setattr(toys, "trained", trained_there)
    monkeypatch.setattr(
        toys, "head", lambda examples, n, head=toys.head: head(examples, min(n, 40))
    )


@pytest.mark.parametrize("name", NETWORKS)
def test_every_network_trains(name):
    assert all(weights.isfinite().all() for weights in trained_there(name).parameters())


def test_training_resumes(tmp_path):
    with second_device():
        first, resumed = (toys.untrained("dvn_pixelcnn", SECOND, epochs=n) for n in (1, 2))
        losses = train(first, few("dvn"), Checkpoint(tmp_path / "saved", "key"))
        assert train(resumed, few("dvn"), Checkpoint(tmp_path / "saved", "key"))[:-1] == losses


@pytest.mark.parametrize("backbone", ARCHITECTURES)
def test_every_backbone_trains_and_gives_the_same_gradient_once_frozen(backbone):
    spec, found = network_spec("cross_entropy", "digits", backbone, 0, SMALL), []
    with second_device():
        network = build_network(spec, 10, SECOND)
        network.loss(toys.patches()[:2].to(SECOND), torch.arange(2, device=SECOND)).backward()
        for device in (SECOND, toys.CPU):
            freeze(network := build_network(spec, 10, device), device)
            images = toys.patches()[:2].to(device, copy=True).requires_grad_()
            found.append(torch.autograd.grad(network(images)[:, 0].sum(), images)[0].cpu())
    torch.testing.assert_close(*found)


@pytest.mark.usefixtures("quickly_trained")
@pytest.mark.parametrize("name", [*ONE_OF_EACH_CLASS, *OTHER_PATHS])
def test_every_detector_fits_scores_and_is_saved(name, tmp_path):
    on_cpu, _, images = ready(name)
    expected = on_cpu.score(images)
    with second_device():
        detector, classifier, _ = ready(name, SECOND)
        calibrated = Calibrated(detector, 0.9, detector.score(images))
        calibrated.details(images, images)
        loaded = reloaded(name, detector, classifier, tmp_path / "saved")
        for scores in (calibrated.reference, loaded.score(images)):
            np.testing.assert_allclose(scores, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.usefixtures("quickly_trained")
def test_a_mistake_planted_in_a_detector_is_caught(monkeypatch, tmp_path):
    def forgets_the_device(self, images):
        return self.probe.model(runtime.as_input(images)).amax(1).double().numpy()

    monkeypatch.setattr(MaximumSoftmax, "score", forgets_the_device)
    with pytest.raises(RuntimeError, match="same device"):
        test_every_detector_fits_scores_and_is_saved("msp", tmp_path)


def attempts(name, protocol, device):
    model, images = copy.deepcopy(trained_there("cross_entropy")).to(device), toys.patches()[:8]
    labels = trained_there("cross_entropy")(images).argmax(1)
    if protocol == lee.LEE:
        settings = lee.attack_settings(name, "cifar10", "resnet34")
        settings |= {"steps": 2} if "steps" in settings else {}
        return make_triples(name, settings, model.backbone, images, labels, torch.Generator())
    settings = getattr(SMALL.attacks, name).model_copy(update={"steps": 2})
    return run_attack(settings, model, images, labels)


@pytest.mark.parametrize("protocol", ["general", lee.LEE])
@pytest.mark.parametrize("name", ATTACKS)
def test_every_attack_makes_the_same_images(name, protocol):
    expected = attempts(name, protocol, toys.CPU)
    with second_device():
        torch.testing.assert_close(attempts(name, protocol, SECOND), expected, rtol=0, atol=1e-4)


@pytest.mark.usefixtures("quickly_trained")
def test_the_attack_with_restarts_makes_the_same_images():
    def attacked(device):
        detector, classifier, _ = ready("pretrained_verifier", device)
        networks = classifier, partial(score_with_gradient, detector)
        attack = partial(restarted_pgd, RestartedPgd(steps=1, restarts=1), 0.3, *networks, 9, 9)
        return runtime.map_batches(attack, device, *few(""))

    expected = attacked(toys.CPU)
    with second_device():
        torch.testing.assert_close(attacked(SECOND), expected)


def short_of_memory(work):
    """Its result with plenty of memory, and with two thirds of what it took then."""
    with second_device() as memory:
        run = work()
        memory.peak = held = memory.used
        plenty = run()
        memory.capacity = memory.used + (memory.peak - held) * 2 / 3
        scarce = run()
    assert memory.refusals
    return plenty, scarce


@pytest.mark.usefixtures("quickly_trained")
@pytest.mark.parametrize(
    "name", ["msp", "mahalanobis", "gram", "react", "dvn", "dirichlet", "feature_verifier"]
)
def test_scoring_takes_smaller_batches_and_gets_the_same_scores(name):
    def scoring():
        detector, _, images = ready(name, SECOND)
        return lambda: detector.score(images.clone())

    np.testing.assert_allclose(*short_of_memory(scoring), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("protocol", ["general", lee.LEE])
def test_an_attack_takes_smaller_batches_and_makes_the_same_images(protocol):
    trained_there("cross_entropy")
    plenty, scarce = short_of_memory(lambda: lambda: attempts("bim", protocol, SECOND).attempts)
    # A gradient near zero can change its sign with the batch.
    assert (plenty - scarce).abs().gt(1e-4).double().mean() < 1e-3


@pytest.mark.usefixtures("quickly_trained")
def test_a_batch_that_shapes_the_result_is_never_halved():
    def normalised_together():
        detector, _, images = ready("dvn_reading_batch_statistics", SECOND)
        detector.probe.predict = lambda images: torch.zeros(len(images)).long()
        return lambda: detector.score(images.clone())

    trained_there("cross_entropy")
    for protocol in ("general", lee.LEE):
        with pytest.raises(torch.OutOfMemoryError):
            short_of_memory(lambda protocol=protocol: partial(attempts, "cw", protocol, SECOND))
    with pytest.raises(torch.OutOfMemoryError):
        short_of_memory(normalised_together)


@pytest.fixture
def chosen(monkeypatch):
    """The second device, wherever a user's call asks for one."""
    for name in ("fit", "evaluate", "Verifier"):
        getattr(oodrepro, name)
    for name, module in list(sys.modules.items()):
        if name.startswith("oodrepro.guard") and hasattr(module, "choose_device"):
            monkeypatch.setattr(module, "choose_device", lambda name: SECOND)
    with second_device() as memory:
        yield memory
    assert memory.peak


@pytest.mark.parametrize("method", ["mahalanobis", "own"])
def test_a_verifier_that_is_fitted_there_works_on_the_cpu(method, tmp_path, request):
    own = OWN if method == "own" else None
    inputs.write_sets(tmp_path)
    path, images = tmp_path / "verifier", inputs.judged()[0]
    opened = partial(oodrepro.Verifier, path, inputs.model(), detector=own, device="cpu")
    request.getfixturevalue("chosen")
    oodrepro.fit(
        tmp_path / "train.npz",
        path,
        method=own or method,
        model=inputs.model(),
        calibration="split",
    )
    there = [verdict.score for verdict in opened().check(images)]
    request.getfixturevalue("monkeypatch").undo()
    assert [verdict.score for verdict in opened().check(images)] == close(there)


@pytest.mark.usefixtures("chosen")
def test_a_pretrained_verifier_needs_no_model_there(tmp_path):
    inputs.write_sets(tmp_path)
    path, method = tmp_path / "verifier", "pretrained_verifier_blackbox"
    # At a higher rate, this encoder lets noise in, and the guard is refused.
    oodrepro.fit(tmp_path / "train.npz", path, method=method, encoder=UNTRAINED, accept=0.8)
    assert any(verdict.accepted for verdict in oodrepro.Verifier(path).check(inputs.judged()[0]))


@pytest.mark.parametrize("form", ["module", "exported"])
def test_a_users_model_and_detector_take_smaller_batches(form, tmp_path):
    model, (images, labels) = inputs.model(), inputs.labelled("train", 60)
    model = model if form == "module" else own_files.export(model, tmp_path / "model.pt2")
    examples = Examples(runtime.as_tensor(images), torch.from_numpy(labels))

    def scoring():
        tapped = TappedModel(OwnFunction(model), Shape(16, 16), Classes(list("012"))).to(SECOND)
        probe = Probe(tapped)
        detectors = [OwnDetector(probe, OWN, "", {}), SteppedSoftmax(probe, 1, 0.01)]
        detectors = [detector.fit(examples, examples) for detector in detectors]
        return lambda: [detector.score(examples.images.clone()) for detector in detectors]

    np.testing.assert_allclose(*short_of_memory(scoring), rtol=1e-3, atol=1e-3)


@pytest.mark.usefixtures("chosen")
def test_a_users_model_is_evaluated(tmp_path):
    inputs.write_sets(tmp_path)
    sets = {part: tmp_path / f"{part}.npz" for part in ("train", "id")}
    options = {"ood": tmp_path / "strange.npz", "methods": ["vim"], "attacks": ["fgsm"]}
    oodrepro.evaluate(inputs.model(), out=tmp_path / "out", **sets, **options)
    assert ",strange,vim,none,auroc," in (tmp_path / "out/metrics.csv").read_text()
    # It has run, though too few of these images fall to it for a figure.
    assert '"too_few": {"fgsm"' in (tmp_path / "out/run.json").read_text()
