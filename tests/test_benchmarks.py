"""The benchmarks at toy size: their answers and their files, and never their times."""

import sys
from argparse import Namespace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import savemat

import hub_models
import toys
from benchmarks import __main__ as benchmarks
from benchmarks import flowers, folder_jobs, folders, precision, training, work
from benchmarks.race import AUROC_TOLERANCE, Race
from benchmarks.workload import Workload, as_usual
from oodrepro.config.pretrained_verifier import UNTRAINED
from toys import network_spec

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def workload():
    return Workload("demo", Path("unused"), toys.CPU, compiled=False)


@pytest.mark.parametrize(
    "name",
    [
        *("frozen_densenet100", "deepfool_10", "score_baselines", "dvn_score"),
        *("pretrained_verify_25", "serve_int8"),
    ],
)
def test_both_sides_give_the_same_answer(workload, name):
    race = benchmarks.RACES[name](workload)
    assert race.agree, race.answers


def test_the_usual_loop_learns(workload):
    network = as_usual(workload.untrained("cross_entropy", "vgg13"))
    training.train_as_usual(network, workload.train)
    assert network.assess(workload.test)["accuracy"] > 70


def test_float32_and_folding_move_no_auroc(workload):
    for name, exact, ours, _ in precision.measure(workload):
        assert ours == pytest.approx(exact, abs=AUROC_TOLERANCE), name


def test_a_run_replaces_its_own_rows_and_records_no_disagreement(tmp_path, monkeypatch):
    path = tmp_path / "benchmarks.csv"
    benchmarks.record(path, benchmarks.COLUMNS, [("dvn_score", "H100", 1, 5, 5)])
    monkeypatch.setitem(benchmarks.RACES, "dvn_score", lambda _: Race(2, 6, True, "alike"))
    monkeypatch.setitem(benchmarks.RACES, "deepfool_10", lambda _: Race(1, 9, False, "unlike"))
    words = ["dvn_score", "deepfool_10", "dvn_score", "--preset=demo", f"--out={tmp_path}"]
    monkeypatch.setattr(sys, "argv", ["benchmarks", *words, "--device=cpu"])
    with pytest.raises(SystemExit, match="disagree in deepfool_10"):
        benchmarks.main()
    table = pd.read_csv(path)
    assert list(table.columns) == ["name", "device", "ours", "baseline", "speedup"]
    assert list(zip(table.name, table.speedup, strict=True)) == [("dvn_score", 5), ("dvn_score", 3)]


def test_streaming_times_the_three_commands(tmp_path):
    folders.write_folders(tmp_path, 200, 64)
    options = Namespace(model="tiny", width=64, methods=["knn"], fitted="vim", device="cpu")
    assert folder_jobs.evaluate(tmp_path, options)["knn"] > 50
    folder_jobs.fit(tmp_path, options)
    folder_jobs.verify(tmp_path, options)
    assert len(pd.read_csv(tmp_path / "verdicts.csv")) == 200


@pytest.fixture
def species(tmp_path):
    """Flowers-102 in miniature: each species is a noisy colour."""
    random, labels = np.random.default_rng(0), np.repeat(np.uint8([5, 2, 9, 1, 7, 3, 4, 6, 8]), 42)
    colours = random.integers(40, 215, (10, 3))
    (tmp_path / "jpg").mkdir()
    for number, label in enumerate(labels, 1):
        pixels = np.uint8(colours[label] + random.integers(-20, 20, (36, 40, 3)))
        Image.fromarray(pixels).save(tmp_path / f"jpg/image_{number:05}.jpg")
    savemat(tmp_path / "imagelabels.mat", {"labels": labels[None]})
    return labels


def test_no_unseen_species_and_no_tested_flower_is_trained_on(species, tmp_path):
    flowers.lay_out(species, tmp_path / "jpg", tmp_path, known=4)
    train, test, unseen = (
        {int(path.stem[6:]) - 1: path.parent.name for path in (tmp_path / part).rglob("*.jpg")}
        for part in ("train", "id", "unseen")
    )
    assert (len(train), len(test), len(unseen), len(train | test | unseen)) == (100, 60, 20, 180)
    assert all(name == f"species_{species[row]}" for row, name in (train | test).items())
    assert set(species[list(unseen)]).isdisjoint(species[list(train)])


@pytest.mark.usefixtures("species")
def test_the_flowers_get_a_classifier_and_a_row_for_each_method(tmp_path):
    hub_models.save_timm("resnet", tmp_path / "model")
    methods = ["pretrained_verifier_blackbox", "knn"]
    given = {"folder": tmp_path, "out": tmp_path, "model": f"local-dir:{tmp_path / 'model'}"}
    flowers.measure(Namespace(**given, encoder=UNTRAINED, known=4, methods=methods))
    table = pd.read_csv(tmp_path / "flowers.csv")
    assert sorted(table.method) == sorted(methods)
    assert set(table.negatives) == {20}
    assert table.auroc.min() > 70


def test_the_count_of_arithmetic_matches_vgg13s_layers():
    spec = network_spec("cross_entropy", "cifar10", "vgg13", 0, toys.settings(preset="standard"))
    widths = [3, 64, 64, 128, 128, 256, 256, 512, 512, 512, 512]
    products = sum(9 * a * b * (32 >> i // 2) ** 2 for i, (a, b) in enumerate(pairwise(widths)))
    # Two operations a product, in one pass forward and two back.
    assert work.training_flop(spec) == pytest.approx(6 * products * 47_500 * 30, rel=0.01)
