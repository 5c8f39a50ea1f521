"""`drift` and `info`, which need neither a model nor images."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import oodrepro
from oodrepro import UserError
from oodrepro.cli.main import app
from oodrepro.config.pretrained_verifier import UNTRAINED
from own_files import NAMES, digits, photographs, save_folders

PAST = Path(__file__).parents[1] / "past"
GOOD, LABELS = digits("test", 25)
MIXED = np.concatenate([GOOD, photographs(60)])


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    root = tmp_path_factory.mktemp("drift")
    train = save_folders(root / "train", *digits("train", 50))
    oodrepro.fit(train, root / "guard", encoder=UNTRAINED)
    return root / "guard"


def verified(guard, images, folder, **options):
    np.savez(folder / "new.npz", x=images)
    tally = oodrepro.verify(guard, folder / "new.npz", folder / "rows.csv", **options)
    return tally.drift, folder / "rows.csv"


@pytest.mark.parametrize(("images", "status"), [(GOOD, 0), (MIXED, 4)], ids=["good", "mixed"])
def test_the_file_and_the_p_values_tell_what_verify_told(images, status, guard, tmp_path):
    told, rows = verified(guard, images, tmp_path)
    result = CliRunner().invoke(app, ["drift", str(guard), str(rows)])
    assert (result.exit_code, result.output) == (status, f"{told}\n")
    table = pd.read_csv(rows).sort_values("score").rename(columns=str.upper)
    rows.write_text("Line 3\n\n" + table.to_csv(sep=";", decimal=",", index=False), "utf-8")
    assert str(oodrepro.drift(guard, rows)) == str(told)
    assert oodrepro.Verifier(guard).drift(table.P_VALUE.sort_index()).drifted == bool(status)


def test_wrong_labels_are_no_drift(guard, tmp_path):
    labels = pd.DataFrame({"image": range(100), "label": np.array(NAMES)[LABELS[::-1]]})
    labels.to_csv(predictions := tmp_path / "labels.csv")
    told, rows = verified(guard, GOOD, tmp_path, predictions=predictions)
    assert str(oodrepro.drift(guard, rows)) == str(told)
    assert not told.drifted


def test_verdicts_that_are_not_this_guards_are_refused(guard, tmp_path):
    table = pd.read_csv(rows := verified(guard, GOOD, tmp_path)[1])
    for change, message in (
        ({"score": table.score - 1}, "Name the guard or the exported file that wrote them"),
        ({"label": "cat"}, "line 2: Unknown label 'cat'"),
        ({"score": "high"}, "line 2: the score 'high' is not a number"),
        ({"p_value": 5}, "between 0 and 1"),
    ):
        table.assign(**change).to_csv(rows, index=False)
        with pytest.raises(UserError, match=message):
            oodrepro.drift(guard, rows)
    with pytest.raises(UserError, match="one p-value from 0 to 1"):
        oodrepro.Verifier(guard).drift(["a.png"] * 30)


def test_info_tells_what_a_guard_is_and_whether_it_holds_images(guard, tmp_path):
    printed = CliRunner().invoke(app, ["info", str(guard)]).output
    assert all(word in printed for word in ("pretrained_verifier_blackbox", "95% of", *NAMES))
    assert oodrepro.info(guard)["your images"] == "none"
    oodrepro.fit(guard.with_name("train"), tmp_path / "kept", encoder=UNTRAINED, keep_examples=True)
    assert oodrepro.info(tmp_path / "kept")["your images"].startswith("small copies of")
    with pytest.raises(UserError, match="gone does not exist"):
        oodrepro.info(tmp_path / "gone")


def test_a_loaded_guard_shows_its_method_classes_and_rate(guard):
    shown = repr(oodrepro.Verifier(guard, accept=0.9))
    assert f"pretrained_verifier_blackbox, classes: {len(NAMES)}, accept: 0.9," in shown


def test_info_reads_the_guards_of_every_release():
    for path in PAST.glob("format*/**/verifiers/*"):
        facts = oodrepro.info(path)
        assert ("the model" in facts["needs"]) >= path.name.startswith(("knn", "odin", "own."))
        assert facts["kind"] == "a guard"
