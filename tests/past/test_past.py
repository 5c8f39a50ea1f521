"""Earlier releases' files open and mean the same, and all that they offered is still there.

The folders `format1/` to `format3/` are never edited. If a test here fails, a user's file or script
has broken too.
"""

import csv
import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import manual
import oodrepro
from oodrepro.measurements import load_measurements
from past import inputs, internals, surface

PAST = Path(__file__).parent / "format1"
VERDICTS, LOGITS, MEASUREMENTS, WORK_FILES, SIGNATURES, NAMES = (
    json.loads((PAST / f"{name}.json").read_text())
    for name in ("verdicts", "logits", "measurements", "work_files", "signatures", "names")
)
SECOND = PAST.with_name("format2")
SECOND_VERDICTS = json.loads((SECOND / "verdicts.json").read_text())
THIRD = PAST.with_name("format3")
THIRD_VERDICTS = json.loads((THIRD / "verdicts.json").read_text())


def close(expected):
    """Another CPU sums in another order."""
    return pytest.approx(expected, rel=1e-4, abs=2e-3)


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def command(*arguments):
    result = CliRunner().invoke(internals.app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def by_cell(folder):
    return {"/".join(m.description.cell): m for m in load_measurements(folder)}


@pytest.fixture
def evaluation(tmp_path):
    return shutil.copytree(PAST / "evaluation", tmp_path / "evaluation")


def evaluate_into(out):
    sets = out.parent
    inputs.write_sets(sets)
    images = {"train": sets / "train.npz", "id": sets / "id.npz", "ood": sets / "strange.npz"}
    options = {"methods": ["msp"], "attacks": [], "epochs": 2, "device": "cpu"}
    return oodrepro.evaluate(inputs.model(), out=out, **images, **options)


def assert_same_verdicts(verifier, stored):
    assert verifier.classes == ["0", "1", "2"]
    images, labels = inputs.judged()
    for source, given in (("given", labels), ("predicted", None)):
        for verdict, old in zip(verifier.check(images, given), stored[source], strict=True):
            expected = old | {key: close(old[key]) for key in ("score", "p_value")}
            now = asdict(verdict) | {"nearest": list(verdict.nearest)}
            assert {key: now[key] for key in old} == expected


@pytest.mark.parametrize("name", VERDICTS)
def test_a_verifier_of_format_1_gives_the_same_verdicts(name):
    model = inputs.model() if name.endswith(".model") else None
    verifier = oodrepro.Verifier(PAST / "verifiers" / name, model, device="cpu")
    assert_same_verdicts(verifier, VERDICTS[name])


@pytest.mark.parametrize("name", SECOND_VERDICTS)
def test_a_verifier_of_format_2_gives_the_same_verdicts(name):
    model = inputs.model() if name.endswith(".model") or name.startswith("evaluation") else None
    code = f"{SECOND}/benchmark/detector.py:NearestMean" if "own" in name else None
    verifier = oodrepro.Verifier(SECOND / name, model, detector=code, device="cpu")
    assert_same_verdicts(verifier, SECOND_VERDICTS[name])


@pytest.mark.parametrize("name", THIRD_VERDICTS)
def test_a_verifier_of_format_3_gives_the_same_verdicts(name):
    model = inputs.model() if name.endswith(".model") else None
    verifier = oodrepro.Verifier(THIRD / "verifiers" / name, model, device="cpu")
    assert_same_verdicts(verifier, THIRD_VERDICTS[name])


def test_verify_writes_the_same_verdicts(tmp_path):
    name, images = "feature_verifier_blackbox", tmp_path / "images.npz"
    verifier, old = PAST / "verifiers" / name, VERDICTS[name]["predicted"]
    np.savez(images, x=inputs.judged()[0])
    tally = oodrepro.verify(verifier, images, tmp_path / "a.csv", explain=True, device="cpu")
    assert tally[:2] == (len(old), sum(verdict["accepted"] for verdict in old))
    command("verify", verifier, images, "--out", tmp_path / "b.csv", "--explain", "--device", "cpu")
    for file in ("a.csv", "b.csv"):
        for index, (row, verdict) in enumerate(zip(rows(tmp_path / file), old, strict=True)):
            assert list(row) == ["image", "label", "score", "p_value", "accepted", "reason"]
            assert (row["image"], row["label"]) == (str(index), verdict["label"])
            assert float(row["score"]) == close(verdict["score"])
            assert float(row["p_value"]) == close(verdict["p_value"])
            assert row["accepted"] == str(verdict["accepted"]).lower()
            assert row["reason"] == verdict["reason"]


def test_a_newer_verifier_is_refused(tmp_path):
    stored = (PAST / "verifiers" / "dvn").read_bytes()
    (tmp_path / "newer").write_bytes(stored.replace(rb"format\": 1", rb"format\": 9", 1))
    with pytest.raises(oodrepro.UserError, match=r"verifier format 9.*Upgrade"):
        oodrepro.Verifier(tmp_path / "newer")


@pytest.mark.parametrize("name", LOGITS)
def test_weights_give_the_same_logits(name):
    logits = internals.logits(PAST / "weights" / name, inputs.judged()[0])
    assert np.array(logits) == close(np.array(LOGITS[name]))


def test_measurements_keep_their_scores_and_keys():
    found = by_cell(PAST / "evaluation")
    assert found.keys() == MEASUREMENTS.keys()
    for name, old in MEASUREMENTS.items():
        description, pairs = found[name].description, found[name].pairs()
        assert description.key == description.provenance.key == old["key"]
        assert description.values == old["values"]
        assert {c.negative: [s.tolist() for s in pair] for c, pair in pairs.items()} == old["pairs"]


def test_trained_weights_and_attacks_are_still_found_under_their_names(tmp_path):
    # These two now train with Cutout on half of the images.
    outdated = ("learned_confidence", "dirichlet_released")
    stored = {path for path in WORK_FILES["quick"] if not Path(path).name.startswith(outdated)}
    assert stored <= set(internals.work_files("quick", tmp_path))


def test_an_evaluation_renders_to_the_same_metrics(evaluation):
    def values(folder):
        keys = ("in_dist", "backbone", "negative", "method", "validation", "metric")
        return {tuple(map(row.get, keys)): row["value"] for row in rows(folder / "metrics.csv")}

    (evaluation / "metrics.csv").unlink()
    command("report", evaluation)
    assert values(PAST / "evaluation").items() <= values(evaluation).items()
    assert 'class="strip"' in (evaluation / "report.html").read_text(encoding="utf-8")


def test_an_evaluation_of_the_second_release_renders_to_the_same_metrics(tmp_path):
    stored = SECOND / "evaluation"
    folder = shutil.copytree(stored, tmp_path / "copy", ignore=shutil.ignore_patterns("*.csv"))
    command("report", folder)
    assert rows(folder / "metrics.csv") == rows(stored / "metrics.csv")


def test_evaluate_keeps_an_earlier_evaluation_and_gives_the_same_scores(evaluation):
    with pytest.raises(oodrepro.UserError, match="another release"):
        evaluate_into(evaluation)
    again = evaluate_into(evaluation.with_name("again")).parent
    old, new = by_cell(evaluation), by_cell(again)
    assert {m.description.cell.method for m in new.values() if m.detection} == {"msp"}
    for name, measurement in new.items():
        assert measurement.description.provenance.data == old[name].description.provenance.data
        for cell, pair in measurement.pairs().items():
            assert np.concatenate(pair) == close(np.concatenate(old[name].pairs()[cell]))


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        ((PAST / "workflow_run.json").read_text(), "holds other files"),
        ('{"format": 1}', "holds other files"),
        ('{"preset": "own"}', "holds other files"),
        ("[]", "holds other files"),
        ("{", "holds other files"),
        ('{"format": 9, "preset": "own", "toy_data": false}', "run format 9"),
    ],
)
def test_evaluate_leaves_any_other_folder_alone(evaluation, text, refusal):
    (evaluation / "run.json").write_text(text)
    with pytest.raises(oodrepro.UserError, match=refusal):
        evaluate_into(evaluation)
    assert by_cell(evaluation).keys() == MEASUREMENTS.keys()


def test_a_workflows_run_file_is_read(tmp_path):
    shutil.copy(PAST / "workflow_run.json", tmp_path / "run.json")
    run = internals.load_run(tmp_path, toy_data=False)
    assert (run.preset, run.toy_data, run.tolerance) == ("demo", True, 3)


@pytest.mark.parametrize("kind", NAMES)
def test_every_name_in_the_manual_remains(kind):
    text = " ".join(manual.text(page) for page in manual.PAGES if page != "CHANGELOG.md")
    named = {name for name in NAMES[kind] if re.search(rf"\b{re.escape(name)}\b", text)}
    assert named <= set(surface.names()[kind])


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_call_remains_valid(name):
    old, new = SIGNATURES[name], surface.signatures()[name]
    # The changelog gives the step.
    if name.endswith("fit"):
        old = {key: value for key, value in old.items() if key.lstrip("-") != "method"}
    assert old.keys() <= new.keys()
    assert all(new[key].items() <= old[key].items() for key in old)
    assert not [key for key in new.keys() - old.keys() if new[key]["required"]]
