"""Whatever a model does inside, it is read as its plain twin is, or the cause is named."""

import logging
import random
import sys
import threading
import zipfile
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from torch import nn
from torch.nn.utils import parametrizations, prune

import manual
import oodrepro
import own_files
from oodrepro import UserError
from oodrepro.adapters.opening import opened
from oodrepro.adapters.own import OwnFunction
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.isolation import isolated
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape
from oodrepro.formats.detectors import load_detector_header
from oodrepro.guard.own_model import open_model
from oodrepro.guard.verifier_file import VerifierHeader
from oodrepro.methods.method import Need
from oodrepro.networks.densenet import DenseNet
from own_files import digits, photographs, save_folders

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

ROOT = Path(__file__).parents[2]
IMAGES = torch.rand(8, 3, 16, 16, generator=torch.Generator().manual_seed(1))


def read(source, classes=3, side=16, reading=None):
    names = Classes(list(map(str, range(classes))))
    return opened(OwnFunction(source), Shape(side, side), names, reading or ModelReading())


def plain(outputs=3):
    """Its second weight, 8 x 6 x 3 x 3, could pass for a map of eight images."""
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 6, 3, 2), nn.ReLU(), nn.Conv2d(6, 8, 3, 2), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, outputs))


class Around(nn.Module):
    def __init__(self, call, body):
        super().__init__()
        self.call, self.body = call, body

    def forward(self, images):
        return self.call(self.body, images)


def around(call):
    return partial(Around, call)


def changed(change):
    def make(model):
        change(model)
        return model

    return make


def in_autocast(body, images):
    with torch.autocast("cpu", torch.bfloat16):
        return body(images)


def by_hand(logits):
    return logits.exp() / logits.exp().sum(1, keepdim=True)


def convolutional_head(model):
    head = nn.Conv2d(8, 3, 1)
    head.load_state_dict({"weight": model[6].weight[:, :, None, None], "bias": model[6].bias})
    return nn.Sequential(*model[:5], head)


def cooled(model):
    model[6].load_state_dict({name: 2 * t for name, t in model[6].state_dict().items()})
    return Around(lambda m, x: m(x) / 2, model)


def spectrally_normed(model):
    """The twin holds the weight that the norm gives."""
    nn.utils.spectral_norm(model[2])
    model(IMAGES)
    return model


EXACT = {
    "weight norm": changed(lambda m: nn.utils.weight_norm(m[2])),
    "parametrised": changed(lambda m: parametrizations.weight_norm(m[6])),
    "pruned": changed(lambda m: prune.identity(m[2], "weight")),
    "holds a lock": changed(lambda m: setattr(m, "lock", threading.Lock())),
    "scripted": torch.jit.script,
    "traced": lambda m: torch.jit.trace(m, IMAGES[:2]),
    "partly scripted": lambda m: nn.Sequential(torch.jit.script(m[:2]), m[2:]),
    "compiled": lambda m: torch.compile(m, backend="eager"),
    "parallel": nn.DataParallel,
    "double": lambda m: m.double(),
    "function": lambda m: lambda x: m(x),
    "tuple": around(lambda m, x: (m[:6](x), m(x), None)),
    "with probabilities": around(lambda m, x: [(y := m(x)).softmax(1), y]),
    "dictionary": around(lambda m, x: {"logits": (y := m(x)), "auxiliary": -y}),
    "nested": around(lambda m, x: {"brightness": x.mean((1, 2, 3)), "heads": [m(x)]}),
    "squeezed": around(lambda m, x: m(x).squeeze()),
    "softmax": around(lambda m, x: m(x).softmax(1)),
    "log-softmax": around(lambda m, x: m(x).log_softmax(1)),
    "softmax by hand": around(lambda m, x: by_hand(m(x))),
    "sigmoid": around(lambda m, x: m(x).sigmoid()),
    "temperature": cooled,
    "head by hand": around(lambda m, x: m[:6](x) @ m[6].weight.T + m[6].bias),
    "convolutional head": convolutional_head,
    "writes to its input": around(lambda m, x: m(x.mul_(2) / 2)),
}
ROUNDED = {
    "autocast": around(in_autocast),
    "half": lambda m: m.half(),
    "bfloat16": lambda m: m.bfloat16(),
    "casts its input": lambda m: Around(lambda m, x: m(x.half()), m.half()),
    "function in half": lambda m: m.half().forward,
}


def assert_reads_as(ours, twin, logits, tolerance=1e-5):
    close = partial(torch.testing.assert_close, atol=tolerance, rtol=tolerance)
    images = IMAGES.clone().requires_grad_()
    assert ours.obstacle(set(Need) - {Need.SOFTMAX}) is None
    stages, expected = list(ours.stages(images)), [twin[:2](images), twin[:4](images)]
    close(stages, expected)
    for pair in (*zip(stages, expected, strict=True), (ours(images), logits(images))):
        gradients = [torch.autograd.grad(x.mean(), images, retain_graph=True)[0] for x in pair]
        assert (gradients[0] - gradients[1]).norm() <= 30 * tolerance * gradients[1].norm()
    close(ours(IMAGES), logits(IMAGES))
    close(ours(IMAGES[:1]), logits(IMAGES[:1]))


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n == "compiled")) for n in EXACT | ROUNDED]
)
def test_a_model_is_read_as_its_plain_twin(name):
    ours = read((EXACT | ROUNDED)[name](plain()))
    assert bool(ours.lacks(Need.SOFTMAX)) == (name == "sigmoid")
    assert_reads_as(ours, twin := plain(), twin, 1e-5 if name in EXACT else 0.01)


def test_spectral_norm_is_kept_and_takes_no_further_step():
    model = spectrally_normed(plain())
    ours = read(model)
    assert_reads_as(ours, model.eval(), model)


@pytest.mark.parametrize(
    "ending", [lambda z: z, torch.sigmoid, torch.squeeze, lambda z: nn.functional.pad(z, (1, 0))]
)
def test_one_logit_is_that_of_the_second_class(ending):
    twin = plain(1)
    nn.init.constant_(twin[6].bias, 0.5)
    ours = read(Around(lambda m, x: ending(m(x)), twin), classes=2)
    assert_reads_as(ours, twin, lambda x: torch.cat([0 * twin(x), twin(x)], dim=1))


def test_one_output_is_a_probability_only_if_a_sigmoid_may_have_made_it():
    pooled = nn.Sequential(nn.Conv2d(3, 1, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    pooled[0].load_state_dict({"weight": torch.ones(1, 3, 1, 1) / 3, "bias": torch.zeros(1)})
    brightness = IMAGES.mean((1, 2, 3))
    torch.testing.assert_close(read(pooled, classes=2)(IMAGES)[:, 1], brightness)
    opaque = read(lambda x: x.numpy().mean((1, 2, 3)), classes=2)
    torch.testing.assert_close(opaque(IMAGES).softmax(1)[:, 1], brightness)


def as_if_from_a_gpu(contents):
    """A file as a GPU would have written it, where JSON and pickles name the device."""
    result = BytesIO()
    with zipfile.ZipFile(BytesIO(contents)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            part = old.read(name)
            if name.endswith(".json"):
                part = part.replace(b'"cpu", "index": null', b'"cuda", "index": 0')
            elif name.endswith(".pkl"):
                part = part.replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0")
            elif name.endswith(".pt"):
                part = as_if_from_a_gpu(part)
            new.writestr(name, part)
    return result.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["script", "gpu", "half"])
def test_a_file_is_read_as_its_plain_twin(kind, tmp_path):
    path = tmp_path / "model.pt2"
    if kind == "script":
        torch.jit.script(plain()).save(path)
    elif kind == "half":
        torch.export.save(torch.export.export(plain().half(), (IMAGES.half(),)), path)
    else:
        own_files.export(Around(lambda m, x: m(x + torch.zeros(1)), plain()), path)
        path.write_bytes(as_if_from_a_gpu(path.read_bytes()))
        assert b'"cuda"' in path.read_bytes()
        assert b"cuda:0" in path.read_bytes()
    assert_reads_as(read(path), twin := plain(), twin, 0.01 if kind == "half" else 1e-5)


@pytest.mark.slow
def test_the_guides_recipe_exports_the_timm_example(tmp_path, monkeypatch):
    timm = pytest.importorskip("timm")
    create = timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained: create("test_resnet"))
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    blocks = manual.blocks("docs/guard.md", "python")
    exec(next(block for block in blocks if "torch.export.save" in block), recipe := {})
    ours = read("classifier.pt2", classes=1000, side=224)
    for count in (1, 3):
        images = torch.rand(count, 3, 224, 224)
        torch.testing.assert_close(ours(images), recipe["model"](images))


@pytest.mark.parametrize("form", [lambda m: m, lambda m: torch.jit.trace(m, IMAGES)])
def test_lees_densenet_has_the_stages_that_it_has_built_in(form):
    network = DenseNet(3, 1, depth=16, growth=4).eval()
    expected = list(network.feature_maps(IMAGES))
    assert len(expected) == 4
    torch.testing.assert_close(list(read(form(network)).stages(IMAGES)), expected)


def test_stages_keep_their_order_where_maps_are_split_and_shortcuts_come_first():
    network = torchvision.models.ShuffleNetV2([2, 2, 2], [4, 8, 12, 16, 20], num_classes=3)
    stages = read(network, side=64).stages(torch.rand(2, 3, 64, 64))
    assert [stage.shape[2] for stage in stages] == [32, 16, 8, 4, 2]


def test_a_verifier_of_format_1_keeps_its_three_stages_of_densenet():
    path = ROOT / "tests/past/format1/verifiers/feature_verifier.model"
    reading = load_detector_header(path, VerifierHeader).reading
    network, classes = DenseNet(3, 1, depth=16, growth=4), Classes(list("012"))
    stages = open_model(network, classes, None, Shape(16, 16), IMAGES.device, reading).stages(
        IMAGES
    )
    assert [stage.shape[1:] for stage in stages] == [(8, 16, 16), (8, 8, 8), (16, 1, 1)]


def test_a_plain_transformer_shows_its_tokens_as_maps():
    network = torchvision.models.VisionTransformer(16, 4, 4, 2, 8, 16, num_classes=3).eval()
    nn.init.normal_(network.heads.head.weight)
    blocks = []
    for block in network.encoder.layers[:3]:
        block.register_forward_hook(lambda _, __, tokens: blocks.append(tokens[:, 1:]))
    ours = read(network)
    stages = list(ours.stages(IMAGES))
    blocks.clear()
    logits = network(IMAGES)
    torch.testing.assert_close([stage.flatten(2).mT for stage in stages[1:-1]], blocks)
    torch.testing.assert_close(ours(IMAGES), logits)


def in_numpy(images):
    return by_hand(torch.tensor(images.numpy()[:, :, 0, 0])).numpy()


@pytest.mark.parametrize(
    ("model", "lacking"),
    [
        (Around(torch.no_grad()(lambda m, x: m(x)), plain()), {Need.GRADIENT}),
        (Around(torch.inference_mode()(lambda m, x: m(x)), plain()), {Need.GRADIENT}),
        (Around(lambda m, x: m((x * 255).round() / 255), plain()), {Need.GRADIENT}),
        (Around(lambda m, x: m(x).cos().softmax(1), plain()), {Need.HEAD}),
        (Around(lambda m, x: by_hand(m(x).cos()), plain()), {Need.HEAD, Need.TRUE_LOGITS}),
        (in_numpy, {Need.HEAD, Need.TRUE_LOGITS, Need.STAGES, Need.GRADIENT}),
    ],
)
def test_a_model_says_what_it_cannot_give(model, lacking):
    ours = read(model)
    assert {need for need in Need if ours.lacks(need)} == lacking


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: (m(x), -m(x)), "2 tensors that could be its logits"),
        (lambda m, x: m(x).argmax(1), "must return logits or probabilities"),
        (lambda m, x: m(x).clamp(-3, 3), "bounds its logits"),
        (lambda m, x: m(x) if x.max() <= 1 else x[:, :, 0, 0], "other layers for some images"),
        (lambda m, x: torch.cat([m(part) for part in x.split(2)]), "splits its batch"),
    ],
)
def test_what_cannot_be_read_is_named(call, message):
    with pytest.raises(UserError, match=message):
        read(Around(call, plain()))(1000 * IMAGES)


@pytest.fixture
def sets(tmp_path):
    return {
        "train": save_folders(tmp_path / "train", *digits("train", 30)),
        "id": save_folders(tmp_path / "test", *digits("test", 15)),
        "ood": save_folders(tmp_path / "other", photographs(20)),
        "out": tmp_path / "out",
    }


@pytest.mark.slow
def test_a_detector_that_cannot_run_is_skipped_or_refused_with_the_reason(sets, caplog):
    model = own_files.trained_model()

    def sealed(images):
        return by_hand(model(images.detach()).clamp(min=0).sqrt())

    report = oodrepro.evaluate(sealed, **sets, methods=["msp", "energy", "odin", "lid", "knn"])
    metrics = pd.read_csv(report.with_name("metrics.csv")).query("metric == 'auroc'")
    assert (set(metrics.method), set(metrics.negative) - {"mistakes"}) == (
        {"msp", "knn"},
        {"other"},
    )
    assert "Skipped energy. The model returns probabilities" in caplog.text
    assert "Skipped odin, lid, the attacks. The model has no gradient" in caplog.text
    with pytest.raises(UserError, match=r"Nothing that was asked for.*probabilities"):
        oodrepro.evaluate(sealed, **sets, methods=["energy"])
    with pytest.raises(UserError, match=r"feature_verifier cannot run.*shows no layers"):
        oodrepro.fit(
            sets["train"],
            sets["out"] / "verifier",
            method="feature_verifier",
            calibration="split",
            model=lambda x: x[:, 0, 0, :4],
        )


def global_state():
    loggers = logging.getLogger(), logging.getLogger("oodrepro")
    return {
        "tf32": (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()),
        "kernels": (torch.are_deterministic_algorithms_enabled(), torch.get_num_threads()),
        "modes": (torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")),
        "dtype": torch.get_default_dtype(),
        "random": (torch.get_rng_state().tolist(), random.getstate()),
        "numpy": np.random.get_state()[1].tolist(),  # noqa: NPY002
        "path": list(sys.path),
        "logging": [(logger.level, list(logger.handlers)) for logger in loggers],
    }


@pytest.mark.slow
def test_the_callers_state_neither_matters_nor_changes(sets, tmp_path):
    model = own_files.trained_model()
    model.zero_grad()
    (tmp_path / "code.py").write_text(
        "import random, numpy, own_files\nrandom.seed(1)\nnumpy.random.seed(1)\n"
        "def logits(x):\n    return own_files.trained_model()(x)\n"
    )
    address, verifier = f"{tmp_path / 'code.py'}:logits", tmp_path / "verifier"
    images = digits("test", 2)[0]
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        before = global_state()
        oodrepro.fit(
            sets["train"],
            verifier,
            method="feature_verifier_blackbox",
            model=address,
            epochs=1,
            device="cpu",
        )
        inside = oodrepro.Verifier(verifier, model, device="cpu").check(images)
        options = {"methods": ["odin"], "attacks": ["fgsm", "cw"], "attacked": 20, "device": "cpu"}
        oodrepro.evaluate(address, **sets, **options)
        assert global_state() == before
    assert inside == oodrepro.Verifier(verifier, model, device="cpu").check(images)
    assert all(weight.requires_grad and weight.grad is None for weight in model.parameters())


def test_tf32_is_off_only_while_a_gpu_may_work_for_us(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    with isolated():
        with isolated():
            pass
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32
