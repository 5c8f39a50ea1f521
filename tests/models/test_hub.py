import json
import logging

import numpy as np
import pytest
import torch
from PIL import Image

import hub_models
import oodrepro
import own_files
from oodrepro import UserError
from oodrepro.adapters.reading import ModelReading
from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.config.load import load_settings
from oodrepro.core.installation import PRESETS
from oodrepro.data.class_names import CLASS_NAMES
from oodrepro.data.classes import Classes
from oodrepro.data.pixels import Shape, fitted
from oodrepro.guard.own_model import open_model
from oodrepro.workflow.classifiers import own_model
from toys import network_spec

CPU = torch.device("cpu")
# Where `own_files.NAMES` stand among `hub_models.OUTPUTS`.
COLUMNS = [3, 4, 2, 0]

pytestmark = pytest.mark.slow


def opened(source, names=own_files.NAMES, size=None, **reading):
    return open_model(source, Classes(names), size, Shape(16, 16), CPU, ModelReading(**reading))


def framed(model, images):
    return as_input(as_tensor(np.stack([fitted(image, model.shape) for image in images])))


@pytest.fixture
def vit(tmp_path):
    hub_models.save_transformers("vit", tmp_path / "vit")
    return tmp_path / "vit"


@pytest.mark.parametrize(
    ("library", "family", "stages"),
    [
        ("timm", "vit", [(64, 4), (64, 4), (64, 1)]),
        ("timm", "swin", [(8, 8), (16, 1)]),
        ("timm", "convnext", [(8, 8), (12, 4), (16, 2), (20, 1)]),
        ("timm", "resnet", [(32, 16), (32, 8), (48, 4), (192, 2), (96, 1)]),
        ("transformers", "vit", [(16, 4), (16, 4), (16, 4), (16, 1)]),
        ("transformers", "swin", [(8, 8), (16, 4), (16, 1)]),
        ("transformers", "convnext", [(8, 8), (8, 8), (12, 4), (16, 1)]),
        ("transformers", "resnet", [(4, 8), (8, 8), (12, 4), (16, 1)]),
    ],
)
def test_each_family_answers_as_in_its_library(library, family, stages, tmp_path):
    theirs = getattr(hub_models, f"save_{library}")(family, tmp_path)
    model, photographs = opened(tmp_path), hub_models.photographs()
    images = framed(model, photographs).requires_grad_()
    expected = torch.stack([theirs(image)[COLUMNS] for image in photographs])
    torch.testing.assert_close(model(images), expected, atol=1e-4, rtol=1e-4)
    assert [stage.shape[1:] for stage in model.stages(images)] == [(c, s, s) for c, s in stages]
    assert torch.autograd.grad(model(images).sum(), images)[0].any()


def test_a_real_model_answers_as_in_timm_under_imagenets_names():
    network, timm = hub_models.real_resnet(), pytest.importorskip("timm")
    names = ["014.Indigo_Bunting", "n01440764", "Carassius auratus", "985"]
    model, photographs = opened(f"hf://{hub_models.RESNET}", names), hub_models.photographs()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    expected = network(torch.stack([transform(image) for image in photographs]))[:, [14, 0, 1, 985]]
    torch.testing.assert_close(model(framed(model, photographs)), expected, atol=1e-3, rtol=0)


def test_tokens_lie_where_their_patches_do(vit):
    model, images = opened(vit), torch.zeros(2, 3, 32, 32)
    images[1, :, 8:16, 24:] = 1
    plain, marked = next(model.stages(images))
    assert (plain != marked).any(0).nonzero().tolist() == [[1, 3]]


def test_a_thin_strip_is_not_enlarged_whole(vit):
    assert fitted(Image.new("RGB", (60_000, 1)), opened(vit).shape).shape == (32, 32, 3)


@pytest.mark.parametrize("kind", ["hub", "plain"])
def test_layers_choose_among_the_printed_stages(kind, vit, caplog):
    source = vit if kind == "hub" else own_files.trained_model()
    with caplog.at_level(logging.INFO, "oodrepro"):
        whole, chosen = opened(source), opened(source, layers=[2])
    images = torch.rand(2, 3, *whole.shape)
    _, second, *_, last = whole.stages(images)
    torch.testing.assert_close(list(chosen.stages(images)), [second, last])
    assert ("2 (16x4x4), 3 (16x4x4), 4 (16). Using 2, 4." in caplog.text) == (kind == "hub")
    with pytest.raises(UserError, match=r"no stage 9\. Choose from 1 \("):
        opened(source, layers=[9])


def test_a_verifier_remembers_how_its_model_is_read(vit, tmp_path, monkeypatch):
    # Its weights are random.
    monkeypatch.setattr("oodrepro.guard.own_model._LEAST_SKILL", -1)
    images, labels = own_files.digits("train", 20)
    np.savez(tmp_path / "train.npz", x=images, y=labels + 10)
    (tmp_path / "map.csv").write_text("class,output\n10,nought\n11,3\n12,two\n13,spare\n")
    out, reading = tmp_path / "verifier", {"class_map": tmp_path / "map.csv", "layers": [2]}
    oodrepro.fit(
        tmp_path / "train.npz",
        out,
        method="feature_verifier",
        model=vit,
        calibration="split",
        epochs=1,
        **reading,
    )
    model = opened(vit, ["0", "3", "2", "1"])
    expected = model(framed(model, map(Image.fromarray, images))).argmax(1) + 10
    verdicts = oodrepro.Verifier(out, vit).check(images)
    assert [int(verdict.label) for verdict in verdicts] == expected.tolist()
    assert np.mean([verdict.accepted for verdict in verdicts]) > 0.8


def test_the_benchmark_enlarges_its_images_and_matches_its_class_names(tmp_path):
    names = ["plane", *CLASS_NAMES["cifar10"][1:]][::-1]
    theirs = hub_models.save_transformers("vit", tmp_path, names)
    mine = {"model": str(tmp_path), "class_map": {"airplane": "plane"}, "layers": [1]}
    own = {"classifiers": {"mine": mine, "remote": "hf://some/model"}}
    settings = load_settings({"preset": "quick", "own": own}, PRESETS)
    assert settings.own.classifiers["remote"].model == "hf://some/model"
    model = own_model(
        "cifar10", network_spec("cross_entropy", "cifar10", "mine", 0, settings).options
    )
    expected = theirs(Image.new("RGB", (32, 32), "white")).flip(0)
    for side in (32, 16):
        ours = model(torch.ones(1, 3, side, side))[0]
        torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    assert len(list(model.stages(torch.ones(1, 3, 32, 32)))) == 2
    before = network_spec("cross_entropy", "cifar10", "mine", 0, settings).fingerprint
    hub_models.save_transformers("vit", tmp_path, names)
    assert network_spec("cross_entropy", "cifar10", "mine", 0, settings).fingerprint != before


@pytest.mark.parametrize("file", ["config.json", "preprocessor_config.json"])
def test_a_repositorys_own_code_is_never_run(file, vit):
    (vit / "custom.py").write_text(f"open({str(vit / 'ran')!r}, 'w')\nclass Custom: ...\n")
    kinds = ("AutoConfig", "AutoModelForImageClassification", "AutoImageProcessor")
    config = json.loads((vit / file).read_text()) | {"image_processor_type": "Custom"}
    config["auto_map"] = dict.fromkeys(kinds, "custom.Custom")
    (vit / file).write_text(json.dumps(config))
    with pytest.raises(UserError, match="code"):
        opened(vit)
    assert not (vit / "ran").exists()


def test_a_backbone_without_a_trained_head_is_refused(vit):
    pytest.importorskip("transformers").AutoModel.from_pretrained(vit).save_pretrained(vit)
    with pytest.raises(UserError, match="no weights for classifier"):
        opened(vit)


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("config.json", r"has no config\.json"),
        ("model.safetensors", "Cannot load"),
        ("preprocessor_config.json", "Cannot load"),
    ],
)
def test_a_folder_that_lacks_a_file_is_named(lost, message, vit):
    (vit / lost).unlink()
    with pytest.raises(UserError, match=message):
        opened(vit)


def test_a_wrong_size_or_address_is_named(vit):
    with pytest.raises(UserError, match="made for images of 32 x 32"):
        opened(vit, size=64)
    with pytest.raises(UserError, match="Write hf://ORG/NAME"):
        opened("hf://resnet18")
