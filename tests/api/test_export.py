"""An exported guard, held against the guard that it came from."""

import io
import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision.transforms import functional

import oodrepro
import own_files
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.data.pixels import Framed
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.portable import parts
from oodrepro.guard.portable.resizing import resizing_of
from oodrepro.guard.portable.runtime import session
from oodrepro.guard.portable.tracing import traced
from oodrepro.guard.references import References
from oodrepro.methods.records import EXPORTABLE
from toys import REPOSITORY

WITHOUT_TORCH = (
    "import runpy, sys; sys.modules.update(torch=None, oodrepro=None); del sys.argv[0]; "
    "runpy.run_path(sys.argv[0])"
)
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
    assert str(REPOSITORY).encode() not in model.SerializeToString()


@pytest.mark.parametrize("method", EXPORTABLE)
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
    command = [REPOSITORY / "examples/serve.py", guard.with_suffix(".onnx"), *rows.image]
    printed = subprocess.check_output(
        [sys.executable, "-c", WITHOUT_TORCH, *command], cwd=folder, encoding="utf-8"
    )
    _, labels, _, p_values, accepted = zip(
        *(r.split("\t")[:5] for r in printed.splitlines()), strict=True
    )
    assert list(labels) == [label.removeprefix("'") for label in rows.label]
    assert list(map(float, p_values)) == pytest.approx(rows.p_value.tolist(), abs=1e-6)
    assert list(accepted) == list(map(str, rows.accepted))
    assert 0 < rows.accepted.mean() < 1


def test_int8_is_calibrated_again_and_ignores_the_batch(folders, exported, tmp_path, caplog):
    path, graph = tmp_path / "guard", tmp_path / "guard.onnx"
    oodrepro.fit(folders / "train", path, method="knn", model=exported, calibration="split")
    with caplog.at_level("INFO", "oodrepro"):
        oodrepro.export(path, graph, model=exported, int8=True, calibration=folders / "test")
    assert "their verdict" in caplog.text
    assert b"DynamicQuantizeLinear" in graph.read_bytes()
    images, labels = own_files.digits("test", 40)
    found = run(graph, images)
    # The calibration images' p-values are their ranks, under the scores of the file itself.
    for label in range(4):
        own = (found["label"] == labels) & (labels == label)
        ranks = found["score"][own].argsort().argsort()
        assert found["p_value"][own] == pytest.approx((ranks + 2) / (own.sum() + 1))
    assert run(graph, images[5:6])["score"] == found["score"][5]


def test_other_methods_are_refused_by_name(verifier, tmp_path):
    with pytest.raises(oodrepro.UserError, match=r"feature_verifier_blackbox cannot be .* knn"):
        oodrepro.export(verifier, tmp_path / "guard.onnx")


@pytest.mark.parametrize("options", [{"int8": True}, {"calibration": "test"}])
def test_int8_and_calibration_come_together(options, guard, tmp_path):
    with pytest.raises(oodrepro.UserError, match="both --int8 and --calibration"):
        oodrepro.export(guard, tmp_path / "guard.onnx", **options)


def test_it_replaces_only_an_exported_guard(guard, tmp_path):
    (out := tmp_path / "model.onnx").write_bytes(onnx.ModelProto(ir_version=9).SerializeToString())
    with pytest.raises(oodrepro.UserError, match="no exported guard"):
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


def test_a_graph_that_computes_something_else_is_not_kept(guard, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "as_input", lambda batch: 1 - batch / 255)
    with pytest.raises(oodrepro.UserError, match="other verdicts"):
        oodrepro.export(guard, tmp_path / "guard.onnx")
    assert not list(tmp_path.iterdir())


class WithSoftmax(nn.Module):
    def forward(self, logits):
        return logits.softmax(1), logits


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = own_files.trained_model()

    def forward(self, images):
        return self.model(images if images.max() <= 1 else images / 255)


def test_a_model_that_torch_cannot_export_is_refused(guard, tmp_path):
    with pytest.raises(oodrepro.UserError, match="torch cannot export"):
        oodrepro.export(guard, tmp_path / "guard.onnx", model=Branching())


@pytest.mark.parametrize("form", ["traced", "both", "larger"])
def test_models_in_other_forms(form, guard, tmp_path):
    model, size = own_files.trained_model(), None
    if form == "traced":
        model = torch.jit.trace(model, torch.rand(2, 3, 16, 16))
    elif form == "both":
        model = nn.Sequential(model, WithSoftmax())
    else:
        model, size = nn.Sequential(nn.AvgPool2d(2), model), 32
    oodrepro.export(guard, tmp_path / "guard.onnx", model=model, size=size)
    larger = [Image.fromarray(each).resize((32, 32)) for each in mixed()]
    others = {"model_images": np.array(larger)} if size else {}
    verdicts = oodrepro.Verifier(guard, model, size=size).check(mixed())
    assert_alike(run(tmp_path / "guard.onnx", mixed(), **others), verdicts)
