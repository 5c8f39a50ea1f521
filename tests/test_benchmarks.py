"""The benchmarks at toy size: their answers and their files, and never their times."""

import sys
from argparse import Namespace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
from PIL import Image

import toys
from benchmarks import __main__ as benchmarks
from benchmarks import (
    folder_jobs,
    folders,
    photographs,
    precision,
    reporting,
    thousands,
    training,
    two_cores,
    work,
)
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
        *("frozen_densenet100", "deepfool_10", "leaderboard", "dvn_score"),
        *("pretrained_verify_25", "serve_int8"),
    ],
)
def test_both_sides_give_the_same_answer(workload, name):
    race = benchmarks.RACES[name](workload)
    assert race.agree, race.answers


@pytest.mark.parametrize("command", [reporting.rank, reporting.render])
def test_our_tables_hold_scikit_learns_figures(workload, command, monkeypatch):
    monkeypatch.setattr(reporting, "RESAMPLES", 60)
    monkeypatch.setattr(reporting, "_BY_CHANCE", 0.25)
    race = command(workload, ["msp"])
    assert race.agree, race.answers


def test_a_guard_on_files_ranks_as_nearest_neighbours_by_hand(workload, monkeypatch):
    def offline(name, pretrained, create=timm.create_model, **options):
        return create(name, pretrained and name.startswith("local-dir:"), **options)

    monkeypatch.setattr(timm, "create_model", offline)
    monkeypatch.setattr(thousands, "_ENCODER", "test_vit")
    race = thousands.verify(workload)
    assert race.agree, race.answers


def test_two_cores_give_the_logits_of_one(workload):
    assert two_cores.race(workload.settings, count=30, repeats=1).agree


def test_the_usual_loop_learns(workload):
    network = as_usual(workload.untrained("cross_entropy", "vgg13"))
    training.train_as_usual(network, workload.train)
    assert network.assess(workload.test)["accuracy"] > 70


def test_float32_and_folding_move_no_auroc(workload, monkeypatch):
    monkeypatch.setattr(workload, "train", toys.head(workload.train, 200))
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


def test_no_tested_photograph_or_tile_is_fitted_on_and_each_gets_its_rows(tmp_path):
    random = np.random.default_rng(0)

    def save(name, colour):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.uint8(colour + random.integers(-30, 30, (4, 4, 3))).repeat(4, 0).repeat(4, 1)
        Image.fromarray(pixels).save(tmp_path / name)

    for kind, colour in enumerate(random.integers(40, 215, (4, 3))):
        for number in range(40):
            save(f"{('train', 'val')[number % 2]}/n{kind}/{number}.png", colour)
    for shot in range(120):
        save(f"MT_Free/Imgs/exp{shot % 3 + 1}_num_{shot}.jpg", np.array([60, 60, 200]))
    save("MT_Fray/Imgs/exp1_num_7.jpg", np.array([200, 60, 60]))
    train, good, unwanted = photographs.imagenette(tmp_path, 40)
    assert set(train) == {path.parent.name for path in good} == {"n0", "n2"}
    assert {path.parts[-3:-1] for path in unwanted} == {("val", "n1"), ("val", "n3")}
    train, good, _ = photographs.tiles(tmp_path, 40)
    tiles = [{int(path.stem[9:]) // 3 for path in part} for part in (train[""], good)]
    assert (len(tiles[0]), len(tiles[1]), len(tiles[0] | tiles[1])) == (20, 20, 40)

    places = dict.fromkeys(("imagenette", "tiles", "out"), tmp_path)
    photographs.measure(Namespace(**places, images=40, encoders=[UNTRAINED]))
    table = pd.read_csv(tmp_path / "photographs.csv")
    assert list(table.score) == ["default guard", "nearest neighbour"] * 2
    assert table.auroc.min() > 70
    assert (table.good_accepted > table.unwanted_accepted).all()


def test_the_count_of_arithmetic_matches_vgg13s_layers():
    spec = network_spec("cross_entropy", "cifar10", "vgg13", 0, toys.settings(preset="standard"))
    widths = [3, 64, 64, 128, 128, 256, 256, 512, 512, 512, 512]
    products = sum(9 * a * b * (32 >> i // 2) ** 2 for i, (a, b) in enumerate(pairwise(widths)))
    # Two operations a product, in one pass forward and two back.
    assert work.training_flop(spec) == pytest.approx(6 * products * 47_500 * 30, rel=0.01)
