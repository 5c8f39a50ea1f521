"""What a contributor has to write, tried on a copy of the package."""

import shutil
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import torch

import oodrepro
import synthetic
import toys
from oodrepro.core.cells import Cell
from own_files import digits, photographs, save_folders, trained_model

DETECTOR = """
from oodrepro.detectors.base import TensorDetector


class Margin(TensorDetector):
    def formula(self, tensors):
        first, second = tensors.logits.topk(2).values.unbind(1)
        return first - second
"""
RECORD = 'Method("margin", "Top-two margin", "margin:Margin", {LOGITS}),'

NUMBERS = """paper,table,in_dist,backbone,negative,method,validation,metric,value
third,1,cifar10,resnet34,lsun_crop,energy,,auroc,99
third,1,cifar10,resnet34,lsun_crop,msp,,auroc,90
"""
PAPER = """
from oodrepro.papers.claims import Claim, beats
from oodrepro.papers.paper import Paper
from oodrepro.papers.published import read_published
from oodrepro.papers.table import Column, Number, Table

PRINTED = read_published(__name__)
ROWS = tuple((number.method, Number(number.cell, "auroc")) for number in PRINTED)
TABLE = Table("third_table1", "Third, Table 1.", (Column("Method"), Column("AUROC")), ROWS)
CLAIM = Claim("energy_wins", "Energy beats MSP", "Table 1", beats("energy", ["msp"], TABLE))
PAPER = Paper("Third", method="energy", numbers=PRINTED, tables=(TABLE,), claims=(CLAIM,))
"""


def _unload():
    ours = [name for name in sys.modules if name.partition(".")[0] == "oodrepro"]
    return {name: sys.modules.pop(name) for name in ours}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy to edit, which `edited` imports. Whatever is slow to import stays loaded."""
    copy = shutil.copytree(Path(oodrepro.__file__).parent, tmp_path / "src/oodrepro")
    (tmp_path / "workflow").symlink_to(toys.REPOSITORY / "workflow")
    monkeypatch.syspath_prepend(copy.parent)
    original = _unload()
    yield copy
    _unload()
    sys.modules.update(original)


def edited(module):
    return import_module(f"oodrepro.{module}")


def insert(path, text, *, after):
    before, found, rest = path.read_text().partition(after)
    assert found
    path.write_text(before + found + text + rest)


def render(root, name=None):
    results, module = edited("evaluation.results").results_in(root), edited("report.render")
    if name:
        return module.render_artefact(root, edited("papers.registry").ARTEFACTS[name], results)
    return module.render_listings(root, results)


def planned(folder, **config):
    config |= {"results_dir": folder / "results", "data_dir": folder / "data"}
    settings = edited("config.load").load_settings(config, folder / "workflow/presets")
    return edited("workflow.plan").Plan(settings)


@pytest.fixture
def new_detector(package):
    (package / "detectors/margin.py").write_text(DETECTOR)
    insert(package / "methods/records.py", RECORD, after="_RECORDS = (")


@pytest.mark.slow
def test_a_new_detector_runs_by_name_and_gets_a_row(new_detector, tmp_path):
    quick = {"resnet34": {"epochs": 1}}
    plan = planned(tmp_path, preset="demo", methods="margin", negatives="isun", classifiers=quick)
    jobs = {name: edited(f"workflow.jobs.{name}").run for name in ("prepare", "train", "score")}
    plan.needed_by("compare")
    for job in plan.jobs.values():
        if (kind := type(job.spec).__name__) == "ImagesSpec":
            jobs["prepare"](job.spec, plan.layout)
        elif kind in ("ScoringSpec", "TrainingSpec"):
            jobs["score" if kind == "ScoringSpec" else "train"](job.spec, plan.layout, toys.CPU)
    render(plan.layout.root, "verifier_detectors")

    table = pd.read_csv(plan.layout.root / "tables/verifier_detectors.csv").dropna(subset="value")
    assert set(table.method) == {"margin"}
    assert table.value.between(0, 100).all()


def test_a_new_detector_is_ranked_saved_and_exported(new_detector, tmp_path):
    model, strange = trained_model(), photographs(20)
    report = edited("guard.evaluate").evaluate(
        model,
        train=save_folders(tmp_path / "train", *digits("train", 30)),
        id=save_folders(tmp_path / "test", *digits("test", 15)),
        ood=save_folders(tmp_path / "photographs", strange),
        out=tmp_path / "out",
        methods=["margin"],
        attacks=[],
    )
    table = pd.read_csv(report.parent / "tables/own_auroc.csv", index_col=["method", "negative"])
    assert 0 <= table.value["margin", "photographs"] <= 100
    assert "Top-two margin" in (report.parent / "tables/leaderboard.md").read_text()

    guard, graph = report.parent / "verifiers/margin", tmp_path / "margin.onnx"
    scores = [each.score for each in edited("guard.verifier").Verifier(guard, model).check(strange)]
    with torch.no_grad():
        top = model(torch.tensor(strange).permute(0, 3, 1, 2) / 255).topk(2).values
    assert scores == pytest.approx((top[:, 0] - top[:, 1]).tolist(), abs=1e-4)

    pytest.importorskip("onnxruntime")
    edited("guard.export").export(guard, graph, model=model)
    served = edited("guard.portable.runtime").outputs_of(graph.read_bytes(), {"images": strange})
    assert served.score.tolist() == pytest.approx(scores, abs=1e-4)


def test_a_third_paper_is_a_target_and_gets_verdicts(package, tmp_path):
    (folder := package / "papers/third").mkdir()
    (folder / "__init__.py").write_text(PAPER)
    (folder / "published.csv").write_text(NUMBERS)
    insert(package / "papers/registry.py", '"third", ', after="_FOLDERS = (")
    energy, msp = (Cell("cifar10", "resnet34", "lsun_crop", m, "none") for m in ("energy", "msp"))
    assert planned(tmp_path, preset="paper").cells("third_table1") == [energy, msp]

    root = tmp_path / "measured"
    synthetic.write(root, [energy], scores=(range(100, 200), range(100)))
    synthetic.write(root, [msp], scores=(range(100), range(100)))
    render(root, "third_table1")
    assert list(pd.read_csv(root / "tables/third_table1.csv").value) == [100, 50]
    render(root)
    numbers, claims = (
        pd.read_csv(root / name).query("paper == 'third'")
        for name in ("comparison.csv", "claims.csv")
    )
    assert list(numbers.role) == ["own", "baseline"]
    assert list(numbers.verdict) == ["reproduced", "worse"]
    assert list(claims.verdict) == ["supported"]
    assert "Third itself" in edited("report.summary").summary(root)
