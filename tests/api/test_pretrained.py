"""The pretrained verifier, as a user meets it."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import hub_models
import oodrepro
import own_files
from oodrepro import UserError
from oodrepro.adapters.hub.encoder import ImageEncoder, load_encoder
from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.config.pretrained_verifier import DEFAULT_ENCODER, UNTRAINED
from oodrepro.methods.records import PRETRAINED
from own_files import NAMES, digits, photographs, save_folders
from toys import CPU

BLACK_BOX = "pretrained_verifier_blackbox"


def fitted(folder, images, labels, encoder=UNTRAINED, **options):
    train, path = save_folders(folder / "train", images, labels), folder / "verifier"
    oodrepro.fit(train, path, **{"method": BLACK_BOX, "encoder": encoder} | options)
    return path


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("pretrained"), *digits("train", 60))


def share_accepted(verdicts):
    return np.mean([verdict.accepted for verdict in verdicts])


def test_it_accepts_good_images_and_no_wrong_labels_or_strangers(pretrained):
    verifier, (images, labels) = oodrepro.Verifier(pretrained), digits("test", 30)
    assert share_accepted(verifier.check(images, labels)) > 0.8
    assert share_accepted(verifier.check(images, (labels + 1) % 4)) < 0.1
    assert share_accepted(verifier.check(photographs(30))) < 0.1


def test_twenty_images_of_two_classes_do_and_each_is_encoded_once(tmp_path, monkeypatch, caplog):
    counts, forward = [], ImageEncoder.forward
    monkeypatch.setattr(
        ImageEncoder, "forward", lambda self, x: counts.append(len(x)) or forward(self, x)
    )
    with caplog.at_level(logging.INFO, "oodrepro"):
        path = fitted(tmp_path, *(part[:40] for part in digits("train", 20)))
    # With ten images of noise, which show whether it has learned.
    assert sum(counts) == 40 + 10
    # The lowest of 20 references: 0.05 ** (1 / 20) and 0.95 ** (1 / 20).
    assert "below 0.048" in caplog.text
    assert "between 86.1% and 99.7%" in caplog.text
    images, labels = (part[:40] for part in digits("test", 20))
    assert share_accepted(oodrepro.Verifier(path).check(images, 1 - labels)) < 0.1


def test_a_rare_class_is_accepted_too(tmp_path):
    images, labels = digits("train", 100)
    verifier = oodrepro.Verifier(fitted(tmp_path, images[80:], labels[80:]))
    assert share_accepted(verifier.check(images[:80], labels[:80])) > 0.75


def test_the_rows_and_the_page_explain_a_wrong_label(pretrained, tmp_path):
    train = pretrained.with_name("train")
    known = oodrepro.Verifier(pretrained)._made.remembered[0]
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
    assert oodrepro.Verifier(tmp_path / "again").check(images)[0].nearest == before[0].nearest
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
    library = pytest.importorskip("transformers")
    try:
        encoder = load_encoder(DEFAULT_ENCODER, CPU)
    except UserError as error:
        if "Cannot fetch" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
    image = hub_models.photographs()[0].resize((224, 224), Image.Resampling.BICUBIC)
    processor = library.AutoImageProcessor.from_pretrained(DEFAULT_ENCODER.removeprefix("hf://"))
    pixels = processor(image, do_resize=False, return_tensors="pt")
    expected = encoder.network(**pixels).pooler_output
    found = encoder(as_input(as_tensor(np.array(image)[None])))
    torch.testing.assert_close(found, expected / expected.norm(), rtol=0, atol=1e-4)


def test_without_the_extra_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr("oodrepro.adapters.hub.load.find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install 'oodrepro\[transformers\]'"):
        fitted(tmp_path, *digits("train", 20), encoder=None)


def test_an_encoder_that_no_method_would_use_is_refused(tmp_path):
    with pytest.raises(UserError, match="has no pretrained encoder"):
        oodrepro.fit(tmp_path, tmp_path / "out", encoder=UNTRAINED)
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
        ood=save_folders(tmp_path / "strange", photographs(12)),
        out=tmp_path / "out",
        methods=["msp", *PRETRAINED],
        attacks=[],
        encoder=UNTRAINED,
    )
    assert set(pd.read_csv(tmp_path / "out/metrics.csv").method) >= set(PRETRAINED)
    for name in PRETRAINED:
        verifier = oodrepro.Verifier(tmp_path / "out/verifiers" / name, model)
        known = verifier._made.remembered[-1]
        assert verifier.check(tmp_path / "train" / known)[0].nearest[0] == known
