"""An exported guard, held against the guard that it came from."""

import io
import json
import os
import runpy
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import timm.data
import torch
from PIL import Image
from torch import nn
from torchvision.transforms import functional

import hub_models
import oodrepro
import own_files
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.data.pixels import Framed
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.portable import parts, tracing
from oodrepro.guard.portable.resizing import resizing_of
from oodrepro.guard.portable.runtime import session
from oodrepro.guard.portable.tracing import traced
from oodrepro.guard.references import References
from oodrepro.methods.records import DEFAULT_GUARD, EXPORTABLE
from toys import REPOSITORY

WITHOUT_TORCH = (
    "import runpy, sys; sys.modules.update(torch=None, oodrepro=None); del sys.argv[0]; "
    "runpy.run_path(sys.argv[0])"
)
SERVE = REPOSITORY / "examples/serve.py"
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("export")
    own_files.save_folders(root / "train", *own_files.digits("train", 80))
    own_files.save_folders(root / "test", *own_files.digits("test", 40))
    return root


@pytest.fixture(scope="module")
def guard(folders):
    oodrepro.fit(folders / "train", folders / "guard", encoder=UNTRAINED)
    oodrepro.export(folders / "guard", folders / "guard.onnx")
    return folders / "guard"


def mixed():
    fresh = own_files.digits("train", 90)[0][np.arange(360) % 90 >= 80]
    return np.concatenate([fresh, own_files.photographs(20)])


def run(path, images, **inputs):
    session = onnxruntime.InferenceSession(path)
    found = session.run(None, {"images": images, **inputs})
    return dict(zip((each.name for each in session.get_outputs()), found, strict=True))


def served(graph, *images, cwd=None):
    command = [sys.executable, "-c", WITHOUT_TORCH, SERVE, graph, *images]
    return subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")


def assert_alike(found, verdicts):
    assert [own_files.NAMES[label] for label in found["label"]] == [v.label for v in verdicts]
    assert found["score"] == pytest.approx([v.score for v in verdicts], rel=1e-3, abs=1e-4)
    # An image that also calibrated ties with itself, and rounding breaks the tie.
    assert found["p_value"] == pytest.approx([v.p_value for v in verdicts], abs=0.03)
    assert np.mean(found["accepted"] == [v.accepted for v in verdicts]) > 0.97
    assert 0 < found["accepted"].mean() < 1


def test_the_default_guard_judges_given_labels_and_its_own(guard):
    images, loaded = mixed(), oodrepro.Verifier(guard)
    labels = np.arange(len(images)) % 4
    graph = guard.with_suffix(".onnx")
    assert_alike(run(graph, images, labels=labels), loaded.check(images, labels))
    assert_alike(run(graph, images, labels=np.full(len(images), -1)), loaded.check(images))


def test_a_label_of_no_class_is_never_accepted(guard):
    found = run(guard.with_suffix(".onnx"), mixed()[:3], labels=np.array([4, -2, 10**12]))
    assert found["label"].tolist() == [-1] * 3
    assert found["p_value"].tolist() == [0] * 3
    assert not found["accepted"].any()


def test_the_file_is_valid_and_tells_its_classes_but_no_path(guard):
    model = onnx.load(guard.with_suffix(".onnx"))
    onnx.checker.check_model(model, full_check=True)
    about = {each.key: json.loads(each.value) for each in model.metadata_props}
    assert (about["classes"], about["accept"]) == (own_files.NAMES, 0.95)
    facts, its = oodrepro.info(guard.with_suffix(".onnx")), oodrepro.info(guard)
    assert all(facts[key] == its[key] for key in ("method", "classes", "accepts", "calibration"))
    assert str(REPOSITORY).encode() not in model.SerializeToString()


# Other tests here export these three.
@pytest.mark.parametrize(
    "method", [m for m in EXPORTABLE if m not in (DEFAULT_GUARD, "knn", "msp")]
)
def test_each_method_gives_the_verdicts_of_its_guard(method, folders, exported, tmp_path):
    encoder = {"encoder": UNTRAINED} if "pretrained" in method else {}
    path, test = tmp_path / "guard", folders / "test"
    oodrepro.fit(
        folders / "train", path, method=method, model=exported, calibration=test, **encoder
    )
    oodrepro.export(path, tmp_path / "guard.onnx", model=exported)
    verdicts = oodrepro.Verifier(path, exported).check(mixed())
    assert_alike(run(tmp_path / "guard.onnx", mixed()), verdicts)


def test_the_example_serves_jpegs_of_any_size_without_torch(guard, tmp_path):
    (folder := tmp_path / "new").mkdir()
    sizes = np.random.default_rng(0).integers(16, 90, (len(mixed()), 2))
    for index, (pixels, (side, more)) in enumerate(zip(mixed(), sizes, strict=True)):
        exif = Image.Exif()
        exif[0x0112] = 3 if index % 5 == 0 else 1
        image = Image.fromarray(pixels).resize((side + more // 10, side))
        image.convert("L" if index % 2 else "RGB").save(folder / f"{index}.jpg", exif=exif)
    (folder / "cut.jpg").write_bytes((folder / "1.jpg").read_bytes()[:200])
    png = io.BytesIO()
    Image.fromarray(mixed()[0]).save(png, "PNG")
    (folder / "bad.png").write_bytes(png.getvalue()[:60] + bytes(200))
    (folder / "deep.ppm").write_bytes(
        b"P6 16 16 65535 " + (mixed()[0] * 1.0).astype(">u2").tobytes()
    )
    rows = own_files.verified(guard, folder)
    printed = served(guard.with_suffix(".onnx"), *rows.image, cwd=folder).stdout
    _, labels, _, p_values, accepted = zip(
        *(r.split("\t")[:5] for r in printed.splitlines()), strict=True
    )
    assert list(labels) == [label.removeprefix("'") for label in rows.label]
    assert list(map(float, p_values)) == pytest.approx(rows.p_value.tolist(), abs=1e-6)
    assert list(accepted) == list(map(str, rows.accepted))
    assert 0 < rows.accepted.mean() < 1
    (lines := tmp_path / "served.tsv").write_text(printed, "utf-8")
    told = str(oodrepro.drift(guard, tmp_path / "verdicts.csv"))
    assert {str(oodrepro.drift(g, lines)) for g in (guard, guard.with_suffix(".onnx"))} == {told}


def test_a_damaged_file_gives_no_verdict(guard, tmp_path):
    contents = bytearray(guard.with_suffix(".onnx").read_bytes())
    middle = len(contents) // 2
    contents[middle : middle + 4096] = bytes(4096)
    (graph := tmp_path / "guard.onnx").write_bytes(contents)
    result = served(graph, next(guard.parent.glob("test/*/*.png")))
    assert (result.returncode, result.stdout) == (1, "")
    assert "is damaged" in result.stderr
    with pytest.raises(oodrepro.UserError, match="is damaged"):
        oodrepro.info(graph)


@pytest.fixture
def example(guard, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["serve.py", str(guard.with_suffix(".onnx"))])
    return runpy.run_path(SERVE)


def test_the_example_keeps_to_the_cpus_that_it_is_allowed(example, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3}, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    assert example["load"](sys.argv[1]).get_session_options().intra_op_num_threads == 1


def test_no_images_give_empty_outputs(guard):
    found = run(guard.with_suffix(".onnx"), mixed()[:0], labels=np.zeros(0, np.int64))
    assert [each.shape for each in found.values()] == [(0,)] * 4


def test_int8_keeps_the_guards_calibration_and_ignores_the_batch(folders, exported, tmp_path):
    path, graph, few = tmp_path / "guard", tmp_path / "guard.onnx", tmp_path / "few.npz"
    oodrepro.fit(folders / "train", path, method="knn", model=exported, calibration="split")
    np.savez(few, x=np.concatenate([own_files.digits("test", 6)[0], own_files.photographs(1)]))
    oodrepro.export(path, graph, model=exported, int8=True, calibration=few)
    assert b"DynamicQuantizeLinear" in graph.read_bytes()
    assert oodrepro.info(graph)["calibration"] == oodrepro.info(path)["calibration"]
    found, verdicts = run(graph, mixed()), oodrepro.Verifier(path, exported).check(mixed())
    assert np.mean(found["accepted"] == [v.accepted for v in verdicts]) >= 0.95
    assert run(graph, mixed()[5:6])["score"] == found["score"][5]


def tinted(path, count, strength=40):
    """Class k is brighter in channel k."""
    random, y = np.random.default_rng(count), np.arange(count) % 3
    tint = np.eye(3)[y] * random.normal(strength, strength / 8, (count, 1))
    x = random.normal(100 + tint[:, None, None], 25, (count, 16, 16, 3)).clip(0, 255).astype("u1")
    np.savez(path, x=x, y=y)
    return x


def on_tints(folder, method, *linear):
    """A guard of a model that reads the mean colour through these weights and biases."""
    layers = [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    for weight, bias in linear:
        layers += [nn.ReLU(), layer := nn.Linear(*weight.shape[::-1])]
        layer.load_state_dict({"weight": weight, "bias": torch.tensor(bias)})
    model = nn.Sequential(*layers).eval()
    tinted(train := folder / "train.npz", 90), tinted(new := folder / "new.npz", 99)
    oodrepro.fit(train, folder / "guard", method=method, model=model, calibration=new)
    return model


def test_a_very_confident_model_keeps_its_scores_or_the_check_notices(tmp_path, monkeypatch):
    model = on_tints(tmp_path, "msp", (700 * torch.eye(3), [0.0] * 3))
    oodrepro.export(tmp_path / "guard", graph := tmp_path / "guard.onnx", model=model)
    faint = tinted(tmp_path / "faint.npz", 30, 25)
    verdicts = oodrepro.Verifier(tmp_path / "guard", model).check(faint)
    assert run(graph, faint)["score"] == pytest.approx([v.score for v in verdicts], 0.01, 0)
    monkeypatch.delitem(tracing._SPELLED_OUT, torch.ops.aten.log_sigmoid.default)
    with pytest.raises(oodrepro.UserError, match="other verdicts"):
        oodrepro.export(tmp_path / "guard", graph, model=model)


def test_an_int8_file_that_one_large_unit_ruins_is_not_kept(tmp_path):
    hidden, head = (torch.eye(4, 3), [0, 0, 0, 100.0]), (30 * torch.eye(3, 4), [0.0] * 3)
    options = {"model": on_tints(tmp_path, "energy", hidden, head), "int8": True}
    with pytest.raises(oodrepro.UserError, match=r"worse than its guard.* change their label"):
        oodrepro.export(
            tmp_path / "guard", tmp_path / "g.onnx", calibration=tmp_path / "new.npz", **options
        )
    assert not (tmp_path / "g.onnx").exists()


def test_a_guard_of_one_class_is_exported_in_int8_too(tmp_path):
    images, labels = own_files.digits("train", 110)
    train, good = (tmp_path / name for name in ("train.npz", "good.npz"))
    np.savez(train, x=images[labels == 2][:80]), np.savez(good, x=images[labels == 2][80:])
    oodrepro.fit(train, guard := tmp_path / "guard", encoder=UNTRAINED)
    oodrepro.export(guard, graph := tmp_path / "guard.onnx", int8=True, calibration=good)
    verdicts = oodrepro.Verifier(guard).check(mixed())
    found = run(graph, mixed(), labels=np.full(len(verdicts), -1))
    assert found["accepted"].tolist() == [each.accepted for each in verdicts]
    assert 0 < found["accepted"].mean() < 0.5


def test_other_methods_are_refused_by_name(verifier, tmp_path):
    with pytest.raises(oodrepro.UserError, match=r"feature_verifier_blackbox cannot be .* knn"):
        oodrepro.export(verifier, tmp_path / "guard.onnx")


@pytest.mark.parametrize("options", [{"int8": True}, {"calibration": "test"}])
def test_int8_and_calibration_come_together(options, guard, tmp_path):
    with pytest.raises(oodrepro.UserError, match="both --int8 and --calibration"):
        oodrepro.export(guard, tmp_path / "guard.onnx", **options)


def test_it_replaces_only_an_exported_guard(guard, tmp_path):
    (out := tmp_path / "model.onnx").write_bytes(onnx.ModelProto(ir_version=9).SerializeToString())
    with pytest.raises(oodrepro.UserError, match="not an exported guard"):
        oodrepro.export(guard, out)
    out.write_bytes(guard.with_suffix(".onnx").read_bytes())
    oodrepro.export(guard, out, accept=0.9)
    assert {each.key: each.value for each in onnx.load(out).metadata_props}["accept"] == "0.9"


def test_a_p_value_at_the_threshold_is_rejected():
    references = References(0.99, np.arange(99.0), np.zeros(99, np.int64), "where possible")
    inputs = {"label": np.array(0), "score": np.array(-1.0), "is_own": np.array(False)}
    tensors = {name: torch.tensor(value) for name, value in inputs.items()}
    graph = traced(parts.Judge(Calibration(references)), tensors, ["p_value", "accepted"])
    assert session(graph.SerializeToString()).run(None, inputs) == [0.01, False]


@pytest.mark.parametrize(("side", "crop"), [(288, 256), (384, 384), (235, 224)])
@pytest.mark.parametrize("rounding", ["even", "down"])
def test_a_librarys_resizing_is_found_from_what_it_does(side, crop, rounding):
    def frame(image):
        image = functional.resize(image, side)
        if rounding == "even":
            return np.asarray(functional.center_crop(image, crop))
        top, left = ((length - crop) // 2 for length in image.size[::-1])
        return np.asarray(image)[top : top + crop, left : left + crop]

    found = resizing_of(Framed.by(frame, crop, crop))
    assert (found["first"], found["filter"], found["rounding"]) == (side, "BILINEAR", rounding)


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
@pytest.mark.parametrize(("size", "part"), [((64, 32), 0.875), ((48, 48), 1.15), ((30, 45), 1.1)])
def test_the_example_resizes_as_timm_does(size, part, mode, example):
    options = {"crop_pct": part, "crop_mode": mode, "interpolation": "bicubic", "normalize": False}
    transform = timm.data.create_transform((3, *size), **options)
    shape = Framed.by(lambda image: transform(image).permute(1, 2, 0).numpy(), *size)
    how = json.loads(json.dumps(resizing_of(shape)))
    for sides in ((333, 500), (200, 71), (20, 21)):
        image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*sides, 3), np.uint8))
        assert np.array_equal(example["resized"](image, how), shape.frame(image))


def test_a_hub_model_keeps_its_own_resizing_through_the_export(guard, tmp_path):
    hub_models.save_timm("resnet", tmp_path / "model")
    oodrepro.export(guard, tmp_path / "guard.onnx", model=tmp_path / "model")
    about = {each.key: each.value for each in onnx.load(tmp_path / "guard.onnx").metadata_props}
    # timm resizes to 32 / 0.8, and then crops.
    assert json.loads(about["resize"])["model_images"]["first"] == 40


def test_a_graph_that_computes_something_else_is_not_kept(guard, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "as_input", lambda batch: 1 - batch / 255)
    with pytest.raises(oodrepro.UserError, match="other verdicts"):
        oodrepro.export(guard, tmp_path / "guard.onnx")
    assert not list(tmp_path.iterdir())


class WithSoftmax(nn.Module):
    def forward(self, logits):
        return logits.softmax(1), logits


class Antialiased(nn.Module):
    def forward(self, images):
        return nn.functional.interpolate(images, 16, mode="bicubic", antialias=True)


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = own_files.trained_model()

    def forward(self, images):
        return self.model(images if images.max() <= 1 else images / 255)


def test_a_model_that_torch_cannot_export_is_refused(guard, tmp_path):
    with pytest.raises(oodrepro.UserError, match="torch cannot export"):
        oodrepro.export(guard, tmp_path / "guard.onnx", model=Branching())


@pytest.mark.parametrize("form", ["traced", "larger, with two outputs"])
def test_models_in_other_forms(form, guard, tmp_path):
    model, size = own_files.trained_model(), None
    if form == "traced":
        model = torch.jit.trace(model, torch.rand(2, 3, 16, 16))
    else:
        model, size = nn.Sequential(Antialiased(), model, WithSoftmax()), 32
    oodrepro.export(guard, tmp_path / "guard.onnx", model=model, size=size)
    larger = [Image.fromarray(each).resize((32, 32)) for each in mixed()]
    others = {"model_images": np.array(larger)} if size else {}
    verdicts = oodrepro.Verifier(guard, model, size=size).check(mixed())
    assert_alike(run(tmp_path / "guard.onnx", mixed(), **others), verdicts)
