"""An image that cannot be read is rejected by a guard, and refused by what learns."""

import csv
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import oodrepro
from oodrepro import UserError
from oodrepro.cli.main import app
from oodrepro.data import limits
from oodrepro.data.collection import Collection
from own_files import save_folders
from past import inputs

VERIFIER = Path(__file__).parents[1] / "past/format1/verifiers/feature_verifier_blackbox"
HEIC = b"\0\0\0\x18ftypheic" + bytes(40)


@pytest.fixture
def folder(tmp_path):
    return save_folders(tmp_path / "images", inputs.labelled("new", 3)[0])


def verified(images, **options):
    tally = oodrepro.verify(VERIFIER, images, out := images.with_name("out.csv"), **options)
    with out.open(newline="") as file:
        return tally, {row["image"]: row for row in csv.DictReader(file)}


def test_each_gets_a_rejected_row_and_the_rest_their_own(folder, monkeypatch):
    clean, whole = verified(folder, explain=True)[1], (folder / "0.png").read_bytes()
    monkeypatch.setattr(limits, "MAX_MEMBER_BYTES", 2000)
    faulty = {
        "0 cut.png": (whole[:60], "truncated"),
        "empty.jpg": (b"", "an empty file"),
        "text.png": (b"text", "not an image"),
        "phone.HEIC": (HEIC, "HEIC is not read"),
        "renamed.jpg": (HEIC, "HEIC is not read"),
        "camera.nef": (whole, "camera raw is not read"),
        "large.png": (bytes(3000), "limit of 2,000 bytes"),
    }
    for name, (contents, _) in faulty.items():
        (folder / name).write_bytes(contents)
    (folder / "film.mp4").write_bytes(bytes(3000))
    for name in ("gone.png", "unmounted", "notes.txt"):
        (folder / name).symlink_to("nowhere")
    (folder / "loop.png").symlink_to("loop.png")
    os.mkfifo(folder / "pipe.png")
    causes = {name: cause for name, (_, cause) in faulty.items()} | {"pipe.png": "not a file"}
    causes |= dict.fromkeys(("gone.png", "unmounted", "loop.png"), "leads nowhere")
    tally, rows = verified(folder)
    assert rows.keys() == {*clean, *causes}
    assert {name: rows[name] for name in clean} == clean
    assert tally.unreadable == {name: rows[name]["reason"] for name in causes}
    assert tally[:2] == (len(rows), sum(row["accepted"] == "true" for row in clean.values()))
    for name, cause in causes.items():
        assert (rows[name]["accepted"], float(rows[name]["p_value"])) == ("false", 0)
        assert cause in rows[name]["reason"]


def test_the_command_says_so_and_ends_with_status_3(folder):
    def run():
        out = str(folder.with_name("out.csv"))
        return CliRunner().invoke(app, ["verify", str(VERIFIER), str(folder), "--out", out])

    assert run().exit_code == 0
    (folder / "phone.heic").write_bytes(HEIC)
    assert (result := run()).exit_code == 3
    assert "1 of 4 could not be read" in result.output
    assert "phone.heic, unreadable: HEIC" in result.output


@pytest.mark.parametrize("row", ["", "0 cut.png,\n"])
def test_it_needs_no_prediction_and_shifts_no_other(folder, row):
    (folder / "0 cut.png").write_text("text")
    (labels := folder.with_name("p.csv")).write_text(f"image,label\n{row}0.png,2\n1.png,0\n")
    with pytest.raises(UserError, match=r"no prediction for 2\.png"):
        verified(folder, predictions=labels)
    labels.write_text(labels.read_text() + "2.png,1\n")
    found = {name: row["label"] for name, row in verified(folder, predictions=labels)[1].items()}
    assert found == {"0 cut.png": "", "0.png": "2", "1.png": "0", "2.png": "1"}


def test_one_member_does_not_spoil_an_archive_or_an_array(folder, tmp_path):
    packed = Path(shutil.make_archive(tmp_path / "a", "zip", folder))
    middle = (folder / "1.png").read_bytes()[100:120]
    packed.write_bytes(packed.read_bytes().replace(middle, bytes(20)))
    assert list(verified(packed)[0].unreadable) == ["1.png"]
    (folder / "link.png").symlink_to("0.png")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(folder, "a")
    assert list(verified(tmp_path / "a.tar")[0].unreadable) == ["a/link.png"]
    images = inputs.labelled("new", 21)[0] / 255
    images[:2, 0, 0] = np.nan
    np.savez(tmp_path / "a.npz", x=images)
    tally = verified(tmp_path / "a.npz")[0]
    # Nineteen scores are too few to judge the batch.
    assert (list(tally.unreadable), tally.drift) == (["0", "1"], None)


def test_what_learns_names_them_all_at_once_and_writes_nothing(tmp_path):
    folder, out = save_folders(tmp_path / "train", *inputs.labelled("train", 90)), tmp_path / "out"
    for name in ("two/00.png", "two/99.png"):
        (folder / name).write_text("text")
    for work in (
        lambda: oodrepro.fit(folder, out, encoder="untrained"),
        lambda: oodrepro.calibrate(VERIFIER, folder / "two", out),
        lambda: oodrepro.evaluate(inputs.model(), train=folder, id=folder, out=out),
    ):
        with pytest.raises(UserError, match=r"(?s)Cannot use 2 images.*00\.png.*99\.png"):
            work()
    (folder / "unmounted").symlink_to("nowhere")
    with pytest.raises(UserError, match=r"unmounted \(a link that leads nowhere"):
        oodrepro.fit(folder, out)
    assert not out.exists()


def test_a_format_that_is_not_read_is_named(tmp_path, caplog):
    (tmp_path / "a.heic").write_bytes(HEIC)
    with pytest.raises(UserError, match="HEIC, which is not read"):
        oodrepro.fit(tmp_path, tmp_path / "v")
    Image.new("RGB", (8, 8), "red").save(tmp_path / "b.avif")
    assert Collection(tmp_path).names() == ["b.avif"]
    assert "HEIC" in caplog.text
    red = np.asarray(next(Collection(tmp_path).images()))
    np.testing.assert_allclose(red[0, 0], (255, 0, 0), atol=2)
