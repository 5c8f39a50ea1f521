"""An output replaces only a file of its own kind."""

import errno
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import oodrepro
from oodrepro import UserError
from oodrepro.core.errors import explained
from oodrepro.core.storage import atomic
from own_files import save_folders
from past import inputs

PAST = Path(__file__).parents[1] / "past"
VERIFIER = PAST / "format1/verifiers/feature_verifier_blackbox"


@pytest.fixture
def images(tmp_path):
    return save_folders(tmp_path / "new", inputs.labelled("new", 21)[0])


def test_no_other_file_is_replaced(images, tmp_path):
    (notes := tmp_path / "notes.csv").write_text("image,label\n0.png,1\n")
    oodrepro.verify(VERIFIER, images, rows := tmp_path / "rows", report=(page := tmp_path / "page"))
    oodrepro.calibrate(VERIFIER, images, verifier := tmp_path / "verifier")
    writers = {
        rows: [lambda out: oodrepro.verify(VERIFIER, images, out)],
        page: [lambda out: oodrepro.verify(VERIFIER, images, tmp_path / "more", report=out)],
        verifier: [lambda out: oodrepro.calibrate(VERIFIER, images, out)],
    }
    for own, (write,) in writers.items():
        write(own)
        for other in {images / "3.png", notes, *writers} - {own}:
            before = other.read_bytes()
            with pytest.raises(UserError, match="would be lost"):
                write(other)
            assert other.read_bytes() == before
        own.chmod(0o444)
        with pytest.raises(UserError, match="read-only"):
            write(own)
        own.chmod(0o600)
        write(own)
        assert stat.S_IMODE(own.stat().st_mode) == 0o600
    with pytest.raises(UserError, match="is not a guard"):
        oodrepro.fit(images, notes)


def test_verdicts_to_which_a_column_was_added_are_kept(images, tmp_path):
    oodrepro.verify(VERIFIER, images, out := tmp_path / "rows.csv")
    header, first, *rest = out.read_text().splitlines()
    for lines in ([f"{header},note", f"{first},dusty"], [header, f"{first},dusty", *rest]):
        out.write_text(text := "\n".join(lines))
        with pytest.raises(UserError, match="more than verdicts"):
            oodrepro.verify(VERIFIER, images, out)
        assert out.read_text() == text


def test_a_write_that_fails_names_its_file_and_the_cause(tmp_path):
    with pytest.raises(SystemExit) as stop, explained(), atomic(out := tmp_path / "rows.csv"):
        raise OSError(errno.EFBIG, "File too large")
    assert stop.value.code.startswith(f"Error: {out}: File too large. Raise the limit")


def test_a_verifier_of_any_release_is_of_that_kind(images, tmp_path):
    for old in PAST.glob("format*/**/verifiers/*"):
        shutil.copyfile(old, out := tmp_path / "verifier")
        with pytest.raises(UserError, match="Supply at least 40"):
            oodrepro.fit(images, out)


def test_links_and_pipes_are_written_through(images, tmp_path):
    oodrepro.verify(VERIFIER, images, plain := tmp_path / "plain.csv")
    (link := tmp_path / "link").symlink_to("elsewhere/rows.csv")
    for _ in range(2):
        oodrepro.verify(VERIFIER, images, link)
        assert link.is_symlink()
        assert (tmp_path / "elsewhere/rows.csv").read_bytes() == plain.read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(pipe.read_bytes)
        oodrepro.verify(VERIFIER, images, pipe)
        assert read.result() == plain.read_bytes()
    assert pipe.is_fifo()


def test_an_odd_name_keeps_its_row_and_a_hidden_image_is_counted(images, tmp_path, caplog):
    for number, name in enumerate(("a\r=1+1.png", ".b.png", "._1.png")):
        (images / f"{number}.png").rename(images / name)
    oodrepro.verify(VERIFIER, images, out := tmp_path / "rows.csv")
    assert b'\n"a\r=1+1.png",' in out.read_bytes()
    assert len(pd.read_csv(out)) == 19
    assert "hidden, since their names start with a dot: 1, such as .b.png" in caplog.text


def test_rows_for_the_standard_output_join_what_is_there(images, capfd):
    os.write(1, b"earlier\n")
    oodrepro.verify(VERIFIER, images, "/dev/stdout")
    os.write(1, b"later\n")
    lines = capfd.readouterr().out.splitlines()
    assert (lines[0], len(lines), lines[-1]) == ("earlier", 24, "later")
