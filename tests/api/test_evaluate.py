import errno
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import oodrepro
import own_files
from oodrepro import UserError
from oodrepro.config.pretrained_verifier import UNTRAINED
from oodrepro.core.cells import ATTACKS
from oodrepro.guard.evaluation_folder import adding_to
from oodrepro.measurements import load_measurement
from oodrepro.methods.records import EVALUATED, PRETRAINED
from oodrepro.report.galleries import GALLERIES
from oodrepro.report.summary import summary
from own_files import digits, photographs, save_folders

HOSTILE = r"=A1&<b>_%\x{"


@pytest.fixture
def sets(tmp_path):
    return {
        "train": save_folders(tmp_path / "train", *digits("train", 30)),
        "id": save_folders(tmp_path / "test", *digits("test", 15)),
        "ood": save_folders(tmp_path / "svhn", photographs(20)),
        "out": tmp_path / "out",
    }


@pytest.mark.slow
def test_the_command_runs_every_detector_and_keeps_names_as_text(exported, sets, tmp_path):
    arguments = ["--ood", sets.pop("ood"), save_folders(tmp_path / HOSTILE, photographs(21))]
    arguments += [f"--{name}={path}" for name, path in sets.items()]
    command = [sys.executable, "-m", "oodrepro", "evaluate", exported, *arguments, "--epochs=1"]
    command += ["--encoder", UNTRAINED]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    out = sets["out"]
    metrics = pd.read_csv(out / "metrics.csv").query("metric == 'auroc'")
    assert {"svhn", f"'{HOSTILE}"} <= set(metrics.negative)
    assert all(a in set(metrics.negative) or f"{a} fooled" in result.stderr for a in ATTACKS)
    tuned = (
        set() if "fgsm" in set(metrics.negative) else {"odin", "mahalanobis", "lid", "kd_pu", "ash"}
    )
    assert set(metrics.method) == {*EVALUATED, *PRETRAINED} - tuned
    assert {path.name for path in (out / "verifiers").iterdir()} == set(metrics.method)
    assert all(f"  {name} " in result.stdout for name in metrics.method)
    assert f"'{HOSTILE}" in (out / "tables/own_auroc.csv").read_text()
    assert r"\&" in (latex := (out / "tables/own_auroc.tex").read_text())
    assert r"\x{" not in latex
    page = (out / "report.html").read_text()
    assert "&amp;&lt;b&gt;_%" in page
    assert HOSTILE not in page
    assert "not run</span>" not in page


def test_the_numbers_are_those_of_the_model_itself(sets):
    model = own_files.trained_model()
    report = oodrepro.evaluate(model, **sets, methods=["max_logit"], attacks=[])
    values = pd.read_csv(report.with_name("metrics.csv"), keep_default_na=False)
    values = values.set_index(["negative", "metric"]).value

    def logits(images):
        return model(torch.tensor(images).permute(0, 3, 1, 2) / 255).detach().numpy()

    images, labels = digits("test", 15)
    accuracy = 100 * (logits(images).argmax(1) == labels).mean()
    assert values["", "test_accuracy"] == pytest.approx(accuracy, abs=1e-3)
    # The first 20 of the shuffled images are kept for tuning.
    order = np.random.RandomState(0).permutation(np.argsort(labels, kind="stable"))
    scores = logits(np.concatenate([images[order[20:]], photographs(20)])).max(1)
    expected = 100 * roc_auc_score(np.arange(60) < 40, scores)
    assert values["svhn", "auroc"] == pytest.approx(expected, abs=1e-3)


def test_bad_input_is_named_and_leaves_nothing(sets, tmp_path):
    def refused(message, **changes):
        with pytest.raises(UserError, match=message):
            oodrepro.evaluate(own_files.trained_model(), **sets | changes)
        assert {path.name for path in tmp_path.iterdir()} == {"train", "test", "svhn"}

    refused("Did you mean 'energy'", methods=["enrgy"])
    refused(r"dirichlet is a method of the benchmark.* here\. Choose", methods=["dirichlet"])
    refused("though `fit` takes it", methods=["dvn"])
    refused("holds other files", out=sets["train"])
    refused("has no class", id=sets["ood"])
    refused("are also in --train or --id", near=sets["id"])
    (sets["ood"] / "broken.jpg").write_text("no image")
    refused(r"broken\.jpg")
    (sets["id"] / "two").rename(sets["id"] / "twos")
    refused("Unknown class 'twos'")


class Margin:
    """A user's detector, whose one setting is a sign."""

    reads = "hidden"

    def __init__(self, model):
        self.head = model.head

    def tune(self, positives, negatives):
        assert len(torch.cat(list(positives))) > len(torch.cat(list(negatives))) > 0
        self.sign = torch.ones(())

    def score(self, hidden):
        first, second = self.head(hidden).topk(2).values.T
        return self.sign * (first - second)

    def state_dict(self):
        return {"sign": self.sign}

    def load_state_dict(self, state):
        self.sign = state["sign"]


class Broken:
    def __init__(self, model):
        pass

    def score(self, images):
        return 1 / 0


@pytest.mark.slow
def test_it_ends_with_every_method_and_the_best_of_them(sets, tmp_path):
    other = save_folders(tmp_path / "near" / "svhn", photographs(40)[20:])
    sets["ood"], methods = [sets["ood"], other], ["energy", "knn", Margin, Broken]
    report = oodrepro.evaluate(own_files.trained_model(), **sets, methods=methods, attacks=["fgsm"])
    metrics = pd.read_csv(report.with_name("metrics.csv")).query("metric == 'auroc'")
    means = metrics[metrics.negative.isin(["svhn", "near svhn"])].groupby("method").value
    assert means.count().to_dict() == {"energy": 2, "knn": 2, "Margin": 2}
    text = summary(sets["out"])
    for where in (text, report.read_text()):
        name, auroc = re.search(r"Recommended: (\w+), with an AUROC of (\S+) \(95%", where).groups()
        assert float(auroc) == pytest.approx(means.mean().max(), abs=0.06)
        assert means.mean()[name] == pytest.approx(means.mean().max())
        assert "picked on these same test images" in where
        assert re.search("Not run: Broken.*ZeroDivisionError", where)
    assert all(f"  {name} " in text for name in means.groups)
    assert {path.name for path in (sets["out"] / "verifiers").iterdir()} == set(means.groups)
    options = {"model": own_files.trained_model(), "detector": Margin}
    verdicts = own_files.verified(sets["out"] / "verifiers/Margin", sets["id"], **options)
    assert 0.8 < verdicts.accepted.mean() < 1

    sets["out"] = tmp_path / "untuned"
    oodrepro.evaluate(own_files.trained_model(), **sets, methods=["msp", "odin"], attacks=[])
    assert "Not run: odin. It is tuned on fgsm" in summary(sets["out"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def evaluated(sets, *methods, **changes):
    oodrepro.evaluate(own_files.trained_model(), **sets | changes, methods=methods, attacks=[])


def test_a_second_evaluation_adds_to_the_first_or_is_refused(sets):
    evaluated(sets, "msp")
    first = contents(sets["out"] / "verifiers")
    evaluated(sets, "energy")
    assert first.items() < contents(sets["out"] / "verifiers").items()
    assert all(summary(sets["out"]).count(f"  {name} ") == 2 for name in ("msp", "energy"))
    both = contents(sets["out"])
    with pytest.raises(UserError, match="holds msp already"):
        evaluated(sets, "msp", "knn")
    for changes in ({"ood": ()}, {"seed": 1}):
        with pytest.raises(UserError, match="another model, other images"):
            evaluated(sets, "knn", **changes)
    with adding_to(sets["out"]), pytest.raises(UserError, match="Another run is writing"):
        evaluated(sets, "knn")
    assert contents(sets["out"]) == both
    (own := sets["out"] / "verifiers/knn").write_bytes(b"mine")
    with pytest.raises(UserError, match="knn is there already"):
        evaluated(sets, "knn")
    assert own.read_bytes() == b"mine"


def test_a_broken_measurement_is_made_again_and_images_are_shown_only_if_asked(sets):
    def pictures():
        return (out / "report.html").read_text().count("data:image"), (out / GALLERIES).exists()

    evaluated(sets, "msp", keep_examples=True)
    out = sets["out"]
    shown, is_kept = pictures()
    (guard := out / "verifiers/msp").write_bytes(b"calibrated anew")
    path = next(out.glob("measurements/*/*/msp/svhn.*"))
    for spoil, method in ((lambda: path.write_bytes(b"damaged"), "energy"), (path.unlink, "msp")):
        spoil()
        evaluated(sets, method)
        assert len(load_measurement(path).detection.negative) == 20
    assert guard.read_bytes() == b"calibrated anew"
    assert is_kept
    assert pictures()[0] < shown
    assert not pictures()[1]


@pytest.mark.parametrize("moves", [0, 12])
def test_an_evaluation_that_is_cut_short_leaves_the_first_whole(sets, monkeypatch, moves):
    evaluated(sets, "msp")
    first, left, replace = contents(sets["out"] / "verifiers"), iter(range(moves)), Path.replace

    def failing(source, target):
        if ".unfinished" not in target.parts and next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing)
        with pytest.raises(OSError, match="No space"):
            evaluated(sets, "energy")
    assert first.items() <= contents(sets["out"] / "verifiers").items()
    assert "msp" in set(oodrepro.load_results(sets["out"]).metrics.method)
    evaluated(sets, "energy")
    assert len(contents(sets["out"] / "verifiers")) == 2


def test_no_figure_comes_from_fewer_than_twenty_images(sets, tmp_path):
    evaluated(sets, "msp", ood=[sets["ood"], save_folders(tmp_path / "few", photographs(19))])
    assert set(oodrepro.load_results(sets["out"]).metrics.negative) == {"", "svhn"}
    text = summary(sets["out"])
    assert "No result for few: it has 19 images" in text
    assert "No result for mistakes" in text
    assert re.search(r"at 99%\n  msp +[\d.]+ +[\d.]+ +-\n", text)
