"""The pretrained verifier, as a user meets it."""

import logging
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image

import hub_models
import oodrepro
import own_files
from oodrepro import UserError
from oodrepro.adapters.hub.encoder import load_encoder
from oodrepro.adapters.hub.network import ImageEncoder
from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.config.pretrained_verifier import DEFAULT_ENCODER, DEFAULT_REVISION, UNTRAINED
from oodrepro.methods.records import PRETRAINED
from oodrepro.report.summary import summary
from own_files import NAMES, digits, photographs, save_folders
from toys import CPU

BLACK_BOX = "pretrained_verifier_blackbox"


def fitted(folder, images, labels, encoder=UNTRAINED, **options):
    train, path = save_folders(folder / "train", images, labels), folder / "verifier"
    oodrepro.fit(train, path, **{"method": BLACK_BOX, "encoder": encoder} | options)
    return path


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    # The untrained encoder takes one writer's digits for one scene.
    return fitted(folder, *digits("train", 60), keep_examples=True, independent=True)


def share_accepted(verdicts):
    return np.mean([verdict.accepted for verdict in verdicts])


def test_it_accepts_good_images_and_no_wrong_labels_or_strangers(pretrained):
    verifier, (images, labels) = oodrepro.Verifier(pretrained), digits("test", 30)
    assert share_accepted(verifier.check(images, labels)) > 0.8
    assert share_accepted(verifier.check(images, (labels + 1) % 4)) < 0.15
    assert share_accepted(verifier.check(photographs(30))) < 0.1


def test_twenty_images_of_two_classes_do_and_each_is_encoded_once(tmp_path, monkeypatch, caplog):
    counts, forward = [], ImageEncoder.forward
    monkeypatch.setattr(
        ImageEncoder, "forward", lambda self, x: counts.append(len(x)) or forward(self, x)
    )
    with caplog.at_level(logging.INFO, "oodrepro"):
        path = fitted(tmp_path, *(part[:40] for part in digits("train", 20)), independent=True)
    # With the test cards and the noise, which show whether it is steady and has learned.
    assert sum(counts) == 40 + 3 + 15
    assert "Calibrated on 40 images" in caplog.text
    images, labels = (part[:40] for part in digits("test", 20))
    assert share_accepted(oodrepro.Verifier(path).check(images, 1 - labels)) < 0.1


def test_a_rare_class_is_accepted_too(tmp_path):
    images, labels = digits("train", 100)
    verifier = oodrepro.Verifier(fitted(tmp_path, images[80:], labels[80:]))
    assert share_accepted(verifier.check(images[:80], labels[:80])) > 0.75


def test_the_rows_and_the_page_explain_a_wrong_label(pretrained, tmp_path):
    train = pretrained.with_name("train")
    known = oodrepro.Verifier(pretrained).guard.header.remembered[0]
    (folder := tmp_path / "new").mkdir()
    shutil.copy(train / known, folder / "<b>wrong.png")
    shutil.copy(train / known, folder / "a_right.png")
    (folder / "broken.png").write_bytes(b"no image")
    true = known.partition("/")[0]
    wrong = NAMES[NAMES.index(true) - 1]
    predictions, page = tmp_path / "predictions.csv", tmp_path / "page.html"
    predictions.write_text(f"image,label\n<b>wrong.png,{wrong}\na_right.png,{true}\n", "utf-8")

    rows = own_files.verified(
        pretrained, folder, predictions=predictions, explain=True, report=page
    ).set_index("image")
    row = rows.loc["<b>wrong.png"]
    assert not row.accepted
    assert [name.lstrip("'") for name in (row.looks_like, row.nearest_1)] == [true, known]
    assert rows.loc["broken.png"].nearest_3 == ""
    text = page.read_text("utf-8")
    places = [text.index(name) for name in ("broken.png", "&lt;b&gt;wrong.png", "a_right.png")]
    assert places == sorted(places)
    assert "<b>wrong" not in text
    assert f"looks more like <strong>{true}" in text
    assert text.count('<img src="data:') == text.count("<img") == 2 * 4


def test_any_verifier_writes_a_page_but_never_over_its_rows(verifier, tmp_path):
    images, out = save_folders(tmp_path / "new", photographs(2)), tmp_path / "out"
    oodrepro.verify(verifier, images, out, report=tmp_path / "page.html")
    assert "2 of 2 images were rejected" in (tmp_path / "page.html").read_text()
    with pytest.raises(UserError, match="Name two files"):
        oodrepro.verify(verifier, images, out, report=out)
    with pytest.raises(UserError, match="has no pretrained encoder"):
        oodrepro.Verifier(verifier, encoder=UNTRAINED)


@pytest.mark.slow
def test_a_saved_verifier_follows_its_encoder_and_refuses_another(tmp_path):
    hub_models.save_timm("vit", first := tmp_path / "first")
    path, images = fitted(tmp_path, *digits("train", 20), encoder=first), digits("test", 10)[0]
    before = oodrepro.Verifier(path).check(images)
    moved = first.rename(tmp_path / "moved")
    with pytest.raises(UserError, match="Give --encoder a model"):
        oodrepro.Verifier(path)
    assert oodrepro.Verifier(path, encoder=moved).check(images) == before

    good = save_folders(tmp_path / "good", *digits("test", 10))
    oodrepro.calibrate(path, good, tmp_path / "again", encoder=moved)
    assert oodrepro.Verifier(tmp_path / "again").check(images)[0].score == before[0].score
    hub_models.save_timm("vit", first)
    with pytest.raises(UserError, match="fitted with another encoder"):
        oodrepro.Verifier(path)


@pytest.mark.slow
@pytest.mark.parametrize("family", hub_models.TRANSFORMERS)
@pytest.mark.parametrize("save", [hub_models.save_timm, hub_models.save_transformers])
def test_every_family_is_an_encoder_with_one_hash(save, family, tmp_path):
    save(family, tmp_path)
    first, second = (load_encoder(str(tmp_path), CPU) for _ in range(2))
    features = first(as_input(as_tensor(photographs(2))))
    assert first.fingerprint == second.fingerprint
    assert features.ndim == 2
    assert not torch.equal(*features)


@pytest.mark.slow
def test_the_default_encoder_gives_the_class_token_of_its_library():
    try:
        encoder = load_encoder(DEFAULT_ENCODER, CPU)
    except UserError as error:
        if "Cannot fetch" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
    image = hub_models.photographs()[0].resize((224, 224), Image.Resampling.BICUBIC)
    processor = transformers.AutoImageProcessor.from_pretrained(
        DEFAULT_ENCODER.removeprefix("hf://")
    )
    pixels = processor(image, do_resize=False, return_tensors="pt")
    expected = encoder.network(**pixels).pooler_output
    found = encoder(as_input(as_tensor(np.array(image)[None])))
    torch.testing.assert_close(found, expected / expected.norm(), rtol=0, atol=1e-4)


def test_the_default_is_pinned_and_without_a_network_names_the_way_round(tmp_path, monkeypatch):
    def offline(name, file, revision):
        raise ConnectionError(revision)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    train = save_folders(tmp_path / "train", *digits("train", 20))
    with pytest.raises(UserError, match=rf"--encoder FOLDER.*{DEFAULT_REVISION}"):
        oodrepro.fit(train, tmp_path / "v")
    tested, out = save_folders(tmp_path / "test", *digits("test", 15)), tmp_path / "out"
    monkeypatch.setattr("oodrepro.guard.evaluate.EVALUATED", ["msp"])
    oodrepro.evaluate(own_files.trained_model(), train=train, id=tested, out=out, attacks=[])
    assert f"Not run: {BLACK_BOX}. Cannot fetch" in summary(out)


def test_it_holds_no_training_image_or_name_unless_asked(pretrained, tmp_path):
    images, labels = digits("train", 60)
    oodrepro.fit(pretrained.with_name("train"), plain := tmp_path / "plain", encoder=UNTRAINED)
    good = save_folders(tmp_path / "good", *digits("test", 10))
    oodrepro.calibrate(pretrained, good, tmp_path / "dropped")
    oodrepro.calibrate(pretrained, good, tmp_path / "kept", keep_examples=True)
    for path in (pretrained, plain, tmp_path / "dropped", tmp_path / "kept"):
        contents, is_asked = path.read_bytes(), path.name in (pretrained.name, "kept")
        assert (images[7].tobytes() in contents) == (b"7.png" in contents) == is_asked
        assert bool(oodrepro.Verifier(path).check(images[7], labels[7])[0].nearest) == is_asked
    rows = own_files.verified(plain, good, explain=True, report=tmp_path / "page.html")
    assert set(rows.nearest_1) == {""} != set(rows.looks_like)


@pytest.mark.slow
def test_an_encoder_that_masks_at_random_is_refused(tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.ViTMAEConfig(image_size=16, patch_size=4, initializer_range=1.0, **sizes)
    transformers.ViTMAEModel(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 16, "width": 16}).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="answers differently for the same image"):
        load_encoder(str(tmp_path), CPU)


@pytest.mark.slow
@pytest.mark.parametrize("backends", [("pil", "torchvision"), ("torchvision", "pil")])
def test_it_outlives_a_library_that_rounds_otherwise(backends, tmp_path, monkeypatch):
    hub_models.save_transformers("vit", folder := tmp_path / "encoder")
    normal = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    load = transformers.AutoImageProcessor.from_pretrained
    older, newer = (partial(load, backend=backend, **normal) for backend in backends)
    monkeypatch.setattr(transformers.AutoImageProcessor, "from_pretrained", older)
    monkeypatch.setattr("oodrepro.guard.making.require_fit_to_guard", lambda *_, **__: None)
    path = fitted(tmp_path, *digits("train", 20), encoder=folder, keep_examples=True)
    old_hash, images = load_encoder(str(folder), CPU).fingerprint, digits("test", 5)[0]
    before = [verdict.accepted for verdict in oodrepro.Verifier(path).check(images)]
    # Format 2 knew the encoder by its hash.
    header, tensors = load_tensors(path, "verifier")
    del tensors["learned.encoder_answers"]
    tensors["learned.thumbnails"] = tensors.pop("thumbnails")
    tensors["learned.encoder_hash"] = torch.tensor(list(old_hash.encode()))
    save_tensors(tmp_path / "old", "verifier", header, tensors)

    monkeypatch.setattr(transformers.AutoImageProcessor, "from_pretrained", newer)
    assert load_encoder(str(folder), CPU).fingerprint != old_hash
    for each in (path, tmp_path / "old"):
        assert [verdict.accepted for verdict in oodrepro.Verifier(each).check(images)] == before


@pytest.mark.slow
def test_a_forked_child_gives_the_same_verdicts(pretrained):
    code = f"""
import os, signal, numpy, torch, oodrepro
torch.set_num_threads(2)
guard = oodrepro.Verifier({str(pretrained)!r})
images = numpy.random.default_rng(0).integers(0, 256, (100, 16, 16, 3), "u1")
before = [verdict.p_value for verdict in guard.check(images)]
if not os.fork():
    signal.alarm(60)
    os._exit([verdict.p_value for verdict in guard.check(images)] != before)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_encoder_that_no_method_would_use_is_refused(tmp_path):
    with pytest.raises(UserError, match="has no pretrained encoder"):
        oodrepro.fit(tmp_path, tmp_path / "out", method="dvn", encoder=UNTRAINED)
    sets = dict.fromkeys(("train", "id", "out"), tmp_path)
    with pytest.raises(UserError, match="None of these methods has an encoder"):
        oodrepro.evaluate(torch.nn.Identity(), **sets, methods=["msp"], encoder=UNTRAINED)


@pytest.mark.slow
def test_evaluate_ranks_it_and_leaves_verifiers_that_name_their_images(tmp_path):
    model, (images, labels) = own_files.trained_model(), digits("train", 30)
    oodrepro.evaluate(
        model,
        train=save_folders(tmp_path / "train", images, labels),
        id=save_folders(tmp_path / "test", *digits("test", 15)),
        ood=save_folders(tmp_path / "strange", photographs(20)),
        out=tmp_path / "out",
        methods=["msp", *PRETRAINED],
        attacks=[],
        encoder=UNTRAINED,
        keep_examples=True,
    )
    assert set(pd.read_csv(tmp_path / "out/metrics.csv").method) >= set(PRETRAINED)
    for name in PRETRAINED:
        verifier = oodrepro.Verifier(tmp_path / "out/verifiers" / name, model)
        known = verifier.guard.header.remembered[-1]
        assert verifier.check(tmp_path / "train" / known)[0].nearest[0] == known
