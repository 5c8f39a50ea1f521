"""Folders, models and files that would give wrong verdicts if they were taken as they come."""

import copy
import struct
import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch import nn

import oodrepro
import own_files
from oodrepro import UserError, Verifier
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.data.copies import first_copies, sketches_of
from oodrepro.data.decoding import UnreadableError, as_stored
from own_files import digits, photographs, save_folders

pytestmark = pytest.mark.slow

NEW = digits("test", 10)[0]


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    return save_folders(tmp_path_factory.mktemp("train"), *digits("train", 40))


def scores(train, model, method):
    oodrepro.fit(
        train, path := train.with_name("v"), method=method, model=model, calibration="split"
    )
    return np.array([verdict.score for verdict in Verifier(path, model).check(NEW)])


def test_calibrate_refuses_a_folder_that_is_no_class(verifier, tmp_path):
    good = save_folders(tmp_path / "good", *digits("test", 10))
    save_folders(good / "rose", photographs(20))
    save_folders(tmp_path / "roses/rose", photographs(20))
    for folder in (good, tmp_path / "roses"):
        for source in ({}, {"model": own_files.trained_model()}):
            with pytest.raises(UserError, match=r"Unknown class 'rose'.*fit again"):
                oodrepro.calibrate(verifier, folder, tmp_path / "v", **source)


def twelve_colours(path, seed):
    generator, colours = np.random.default_rng(seed), np.random.default_rng(0).random((12, 3))
    labels = np.arange(240) % 12
    pixels = 200 * colours[labels, None, None] + generator.integers(0, 30, (240, 8, 8, 3))
    np.savez(path, x=pixels.astype(np.uint8), y=labels)
    return pixels.astype(np.uint8), labels, torch.tensor(200 * colours + 14.5).float() / 255


@pytest.mark.parametrize("key", [int, str])
def test_numbered_classes_are_tried_in_both_orders(key, tmp_path):
    train, out = tmp_path / "train.npz", tmp_path / "v"
    twelve_colours(train, 1)
    images, labels, colours = twelve_colours(good := tmp_path / "good.npz", 2)

    def model(batch):
        return -20 * torch.cdist(batch.mean((2, 3)), colours[sorted(range(12), key=key)])

    def found(path):
        return [int(verdict.label) for verdict in Verifier(path, model).check(images)]

    for options in ({"method": "msp", "calibration": "split"}, {"encoder": UNTRAINED}):
        assert oodrepro.fit(train, out, model=model, **options)["model_accuracy"] == 100
        assert found(out) == list(labels)
        with pytest.raises(UserError, match=r"near chance.*--class-map"):
            oodrepro.fit(train, out, model=lambda x: model(x).roll(3, 1), **options)
    oodrepro.evaluate(model, train=train, id=good, out=tmp_path / "e", methods="msp", attacks=[])
    assert found(tmp_path / "e/verifiers/msp") == list(labels)

    oodrepro.fit(train, out, encoder=UNTRAINED)
    if key is str:
        with pytest.raises(UserError, match="orders the classes alphabetically: 0, 1, 10, 11, 2"):
            list(map(Verifier(out, model).check, images))
    np.savez(flat := tmp_path / "flat.npz", x=images)
    oodrepro.calibrate(out, flat, tmp_path / "w", model=model)
    assert found(tmp_path / "w") == list(labels)
    oodrepro.calibrate(out, good, tmp_path / "w", model=model)
    assert found(tmp_path / "w") == list(labels)


def test_a_good_model_is_not_refused_for_a_rare_class_nor_a_flawed_twin_dropped(tmp_path, caplog):
    images = np.random.default_rng(0).integers(0, 200, (810, 8, 8, 3), np.uint8)
    images[800:] = images[:10]
    images[800:, 0, 0, 0] = images[:10, 0, 0, 0] // 8 + 201
    np.savez(train := tmp_path / "train.npz", x=images, y=np.arange(810) // 800)

    def model(batch):
        return 30 * (batch[:, 0, 0, :1] - 200 / 255)

    figures = oodrepro.fit(train, tmp_path / "v", method="msp", model=model, calibration="split")
    assert figures["model_accuracy"] == 100
    assert "copies" not in caplog.text


def test_vim_ignores_a_constant_in_every_logit(train):
    model = copy.deepcopy(own_files.trained_model())
    before = scores(train, model, "vim")
    for shift in (-30, 50):
        (shifted := copy.deepcopy(model))[-1].bias.data += shift
        np.testing.assert_allclose(scores(train, shifted, "vim") - shift, before, atol=0.01)


def test_a_softmax_is_not_taken_over_sigmoids(train):
    model = nn.Sequential(own_files.trained_model(), nn.Sigmoid())
    for form in (model, lambda batch: torch.from_numpy(1 / (1 + np.exp(-model[0](batch).numpy())))):
        with pytest.raises(UserError, match=r"multi-label.*max_logit"):
            scores(train, form, "msp")
    top = model(torch.tensor(NEW).permute(0, 3, 1, 2) / 255).amax(1).detach()
    np.testing.assert_allclose(torch.tensor(scores(train, model, "max_logit")).sigmoid(), top, 1e-4)


def test_a_model_that_cannot_take_a_flat_image_scores_as_its_twin(train):
    def dividing(guard):
        def model(batch):
            centred = batch - batch.mean((1, 2, 3), keepdim=True)
            deviation = batch.std((1, 2, 3), keepdim=True) + guard
            return own_files.trained_model()(0.3 + 0.35 * centred / deviation)

        return model

    twins = scores(train, dividing(1e-9), "energy")
    np.testing.assert_allclose(scores(train, dividing(0), "energy"), twins, atol=1e-4)
    with pytest.raises(UserError, match="NaN for a flat image"):
        Verifier(train.with_name("v"), dividing(0)).check(NEW[0] * 0)


def test_an_exported_model_of_transformers_opens_in_a_new_process(tmp_path):
    sizes = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "num_labels": 3}
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes)).eval()
    path = str(own_files.export(model, tmp_path / "model.pt2"))
    code = (
        f"from oodrepro.adapters.own import *; assert OwnFunction({path!r}).outputs((16, 16)) == 3"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def encoded(kind, *frames, **options):
    first, *rest = map(Image.fromarray, frames)
    first.save(file := BytesIO(), kind, save_all=True, append_images=rest, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP"])
def test_a_file_with_further_frames_is_rejected(kind, verifier):
    (verdict,) = Verifier(verifier).check(encoded(kind, NEW[0], *photographs(2)))
    assert (verdict.accepted, verdict.unreadable) == (False, True)
    assert "3 frames or pages" in verdict.reason


def tiff(*pages):
    """Of grey values, each with some tags."""
    file = b"II*\0" + struct.pack("<I", 8)
    for number, (values, more) in enumerate(pages, 1):
        height, width = values.shape
        tags = {256: width, 257: height, 258: 8 * values.itemsize, 259: 1, 262: 1, 273: 0}
        tags |= {277: 1, 278: height, 279: values.nbytes} | more
        tags[273] = len(file) + 6 + 12 * len(tags)
        entries = b"".join(struct.pack("<HHII", tag, 3, 1, tags[tag]) for tag in sorted(tags))
        following = (tags[273] + values.nbytes) * (number < len(pages))
        file += struct.pack("<H", len(tags)) + entries + struct.pack("<I", following)
        file += values.tobytes()
    return file


def test_tags_are_obeyed_and_previews_are_no_frames():
    grey = NEW[0, ..., 0].copy()
    deep = grey.astype("<u2") * 257
    np.testing.assert_array_equal(as_stored(tiff((~grey, {262: 0})), ""), grey)
    np.testing.assert_array_equal(as_stored(tiff((~deep, {262: 0})), ""), deep)
    np.testing.assert_array_equal(as_stored(tiff((grey, {}), (grey[::2, ::2], {254: 1})), ""), grey)
    assert as_stored(encoded("MPO", NEW[0], NEW[1, :8, :8]), "").size == (16, 16)
    for file, reason in (
        (tiff((grey[::2, ::2], {254: 1}), (grey, {})), "starts with a preview"),
        (tiff((grey.astype("<f4"), {262: 0, 339: 3})), "it is inverted"),
        (tiff((grey, {339: 2})), "signed"),
    ):
        with pytest.raises(UnreadableError, match=reason):
            as_stored(file, "")


@pytest.mark.parametrize(("count", "contrast"), [(6000, 80), (300, 2)])
def test_copies_are_found_among_many_images_and_among_images_that_hardly_differ(count, contrast):
    generator = np.random.default_rng(0)
    brightness = generator.integers(0, contrast, (count, 1, 1, 1))
    outlines = 60 + brightness + generator.integers(0, contrast, (count, 8, 8, 3))
    copied = generator.permutation(count)[:100]
    copies = outlines[copied] + generator.integers(-2, 3, (100, 8, 8, 3)) * (contrast > 2)
    firsts = first_copies(sketches_of(np.concatenate([outlines, copies]).astype(np.uint8)))
    assert firsts.tolist() == [*range(count), *copied]
