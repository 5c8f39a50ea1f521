"""Images and predictions as people have them."""

import io
import shutil
import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest
from PIL import Image

from oodrepro import UserError
from oodrepro.data import limits
from oodrepro.data.classes import Classes
from oodrepro.data.collection import Collection
from oodrepro.data.pixels import Shape
from oodrepro.guard.predictions import read_predictions
from own_files import digits, save_folders, verified

NAMES = ["cats/1.png", "dogs/1.png", "dogs/é.PNG"]
CLASSES = Classes(["cat", "dog", "émeu"])


def test_every_kind_of_image_file_scores_as_the_clean_one(verifier, tmp_path):
    grey = digits("test", 1)[0][2, :, :, 0]
    image, turned = Image.fromarray(grey).convert("RGB"), Image.Exif()
    turned[0x0112] = 6
    (folder := tmp_path / "images" / "__MACOSX").mkdir(parents=True)
    (folder / "clean.png").write_text("a resource fork")
    folder = folder.parent
    for junk in (".DS_Store", "._clean.png", "Thumbs.db", "notes.txt"):
        (folder / junk).write_text("no image")
    palette = Image.fromarray(grey).convert("P")
    files = {
        "clean.png": (image, {}),
        "grey.PNG": (Image.fromarray(grey), {}),
        "palette.png": (palette, {"transparency": bytes([255] * 256)}),
        "palette.gif": (palette, {}),
        "rgba.png": (image.convert("RGBA"), {}),
        "cmyk.TIFF": (image.convert("CMYK"), {}),
        "sixteen.png": (Image.fromarray(grey.astype(np.uint16) * 257), {}),
        "sixteen.pgm": (Image.fromarray(grey.astype(np.uint16) * 257), {}),
        "turned.png": (image.rotate(90), {"exif": turned}),
        "wider.png": (Image.fromarray(np.pad(grey, ((0, 0), (4, 4)))), {}),
        "=猫 1,2.bmp": (image, {}),
    }
    for name, (variant, options) in files.items():
        variant.save(folder / name, **options)
    found = verified(verifier, folder)
    assert set(found.image) == {*files} - {"=猫 1,2.bmp"} | {"'=猫 1,2.bmp"}
    np.testing.assert_allclose(found.score, found.score[0], atol=1e-3)


@pytest.mark.parametrize("kind", ["zip", "gztar", "tar"])
def test_an_archive_reads_as_its_folder(tmp_path, kind):
    folder = Collection(save_folders(tmp_path / "train", *digits("train", 3)))
    archive = Collection(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "train"))
    ours, theirs = (c.decoded(c.names(), Shape(16, 16)) for c in (folder, archive))
    np.testing.assert_array_equal(ours.images, theirs.images)
    assert sorted(archive.labels(archive.names())) == sorted(folder.labels(folder.names()))


def test_an_archive_writes_nothing(tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (8, 8)).save(png, "PNG")
    (inner := tmp_path / "inner").mkdir()
    with tarfile.open(inner / "a.tar", "w") as archive:
        for name in ("../escaped.png", str(tmp_path / "absolute.png"), "kept.png"):
            member = tarfile.TarInfo(name)
            member.size = len(png.getvalue())
            archive.addfile(member, io.BytesIO(png.getvalue()))
    collection = Collection(inner / "a.tar")
    assert (collection.names(), len(list(collection.images()))) == (["kept.png"], 1)
    assert {path.name for path in tmp_path.rglob("*")} == {"inner", "a.tar"}


def test_sizes_past_the_limits_are_refused_unread(tmp_path, monkeypatch):
    Image.new("1", (10_000, 10_000)).save(tmp_path / "huge.png")
    with pytest.raises(UserError, match=r"huge\.png .*limit of 64,000,000 pixels"):
        next(Collection(tmp_path / "huge.png").images())
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.png", bytes(2000))
    with pytest.raises(UserError, match="limit of 1,000 bytes"):
        Collection(tmp_path / "a.zip").names()


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    save_folders(tmp_path / "elsewhere", digits("test", 1)[0][:1])
    (folder := tmp_path / "train").mkdir()
    (folder / "cat").symlink_to(tmp_path / "elsewhere")
    (folder / "again").symlink_to(folder)
    assert Collection(folder).names() == ["cat/0.png"]


def read(tmp_path, text, names=NAMES, classes=CLASSES):
    (tmp_path / "p.csv").write_text(text, encoding="utf-8", newline="")
    return read_predictions(tmp_path / "p.csv", names, classes)


@pytest.mark.parametrize(
    "text",
    [
        "image,label\ncats/1.png,cat\ndogs/1.png,dog\ndogs/é.PNG,émeu\nother.png,cat\n",
        "\ufeffMy run;;\r\n;;\r\nLabel;Image;\r\n0;cats\\1.png;\r\n1,0;dogs\\1.png\r\n2;é.png\r\n",
        "image\tlabel\n/d/cats/1.png\t CAT \n\n./dogs/1.png\t1.0\nd/dogs/é.PNG\tÉmeu\n",
        unicodedata.normalize("NFD", "image,label\ncats/1.png,0\ndogs/1.png,1\ndogs/é.PNG,émeu"),
        "image,label\ncats/1.png,0E+00\ndogs/1.png,1E+00\ndogs/é.PNG,2.000000000000000000e+00",
        "```\nimage,label\ncats/1.png\u200b,cat.\ndogs/1.png,\uff44og\ndogs/é.PNG,\uff12\n```",
    ],
)
def test_predictions_as_spreadsheets_save_them(tmp_path, text):
    assert read(tmp_path, text) == [0, 1, 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("cats/1.png,dgo", "line 2: Unknown label 'dgo'. Did you mean 'dog'"),
        ("cats/1.png,0\ndogs/1.png,3", "line 3: Unknown label '3'"),
        ("cats/1.png,", "'cats/1.png' has no label"),
        ("cats/1.png,0\ncats/1.png,1", "another label"),
        ("cats/1.png,0\né.PNG,1", "no prediction for dogs/1.png"),
        ("1.png,0\né.PNG,1", "ambiguous about cats/1.png"),
    ],
)
def test_faulty_predictions_are_named(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, f"image,label\n{rows}")


def test_a_thousand_is_not_read_as_one(tmp_path):
    text = 'image,label\n0,"1,000"'
    assert read(tmp_path, text, ["0"]) == [1]
    with pytest.raises(UserError, match="line 2: '1,000' may have a mark for thousands"):
        read(tmp_path, text, ["0"], Classes([f"class {i}" for i in range(2000)]))


def test_one_image_takes_the_row_that_ends_most_like_its_path(tmp_path):
    (tmp_path / "p.csv").write_text("image,label\n1.png,2\ncats/1.png,0\ndogs/1.png,1\n")
    assert read_predictions(tmp_path / "p.csv", ["1.png"], CLASSES, "/new/dogs") == [1]


def test_an_empty_class_and_a_folder_of_splits_are_refused(tmp_path):
    collection = Collection(save_folders(tmp_path, *digits("train", 1)))
    (tmp_path / "bee").mkdir()
    with pytest.raises(UserError, match="bee has no images"):
        collection.labels(collection.names())
    with pytest.raises(UserError, match="splits, not classes"):
        Classes.of_training_set(["train", "val"] * 50, tmp_path)


def test_numbers_are_names_if_they_all_can_be(caplog):
    classes = Classes(["01", "02", "03"])
    assert classes.meanings(["1", "3"]) == {"1": 0, "3": 2}
    assert classes.meanings(["0", "1"]) == {"0": 0, "1": 1}
    assert not caplog.text
    assert classes.meanings(["2"]) == {"2": 1}
    assert "could be indices" in caplog.text
    assert (classes.index("2"), classes.index(2)) == (1, 2)
    assert classes.columns(1000) == [1, 2, 3]
    with pytest.raises(UserError, match="5 outputs, and there are 3 classes"):
        CLASSES.columns(5)
