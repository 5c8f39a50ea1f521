import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from oodrepro.cli.rank import rank
from oodrepro.core.errors import UserError
from oodrepro.evaluation.board import OVERALL
from oodrepro.evaluation.score_folders import board_of
from oodrepro.report.leaderboard import openood_grids
from toys import REPOSITORY

OPENOOD = REPOSITORY.parent / "shared/cases/openood_scores"
GOOD, NEAR, FAR = np.random.default_rng(0).normal([[0], [-1], [-3]], size=(3, 40))


def save(folder, **sets):
    folder.mkdir(parents=True)
    for name, scores in sets.items():
        np.savez(folder / name, conf=scores, pred=np.zeros(len(scores)))


@pytest.fixture
def scores(tmp_path):
    for seed in ("s0", "s1"):
        save(tmp_path / "scores/msp" / seed / "scores", good=GOOD, near=NEAR, far=FAR)
        (tmp_path / "scores/msp" / seed / "log.txt").write_text("epoch 1")
    (folder := tmp_path / "scores/Mine/seed0").mkdir(parents=True)
    np.save(folder / "GOOD.npy", GOOD)
    np.savetxt(folder / "near.csv", NEAR - 1, header="score", comments="")
    np.savetxt(folder / "far.txt", FAR)
    save(tmp_path / "scores/partial", good=GOOD, far=FAR[:30])
    return tmp_path / "scores"


def test_it_ranks_any_kind_of_file_and_names_what_is_missing_without_torch(scores):
    script = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules))\n"
    script += "from oodrepro.cli.main import main; main()"
    words = ["rank", scores, "--id", "good", "--near", "near", "--out", scores / "out"]
    printed = subprocess.check_output([sys.executable, "-c", script, *words], text=True)
    assert printed.endswith("False\n")
    assert all(text in printed for text in ("Mine lacks seed 1.", "partial lacks near."))
    assert "Mine minus msp (p " in printed
    rows = pd.read_csv(scores / "out/tables/leaderboard.csv").query("metric == 'auroc'")
    overall = rows.query("group == 'overall'").set_index("method")
    aurocs = [roc_auc_score(np.arange(80) < 40, np.r_[GOOD, each]) for each in (NEAR - 1, FAR)]
    assert list(overall.index) == ["Mine", "msp"]
    assert overall.value["Mine"] == pytest.approx(100 * np.mean(aurocs), abs=1e-3)
    assert all(rows.query("method == 'partial'").marks.str.contains("other or fewer images"))


def test_only_equally_long_sets_are_paired(tmp_path):
    for name, negatives in {"a": NEAR, "b": NEAR, "c": NEAR[:-1]}.items():
        save(tmp_path / name, good=GOOD, near=negatives)
    board = board_of(tmp_path, "good", [], tmp_path / "out")
    first, same, shorter = board.entrants
    assert board.difference(first, same, OVERALL)[1].std() == 0
    apart = np.sqrt(2) * board.replicates(first, OVERALL).std()
    assert board.difference(first, shorter, OVERALL)[1].std() == pytest.approx(apart, rel=0.15)


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (None, {"in_dist": "goud"}, "Did you mean 'good'"),
        (None, {"near": ["good"]}, "both --id and --near"),
        (lambda f: (f / "partial/far.txt").write_text("1"), {}, "are the same set"),
        (lambda f: (f / "msp/0").mkdir(), {}, "are the same seed"),
        (lambda f: (f / "partial/far.npz").write_text("1"), {}, "not a valid .npz"),
        (lambda f: np.savez(f / "partial/far", x=FAR), {}, "no array named conf"),
        (lambda f: np.savez(f / "partial/far", conf=[{}]), {}, "far.npz is not a valid array"),
        (lambda f: (f.parent / "out/measurements").mkdir(parents=True), {}, "would be lost"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(scores, spoil, options, message):
    if spoil:
        spoil(scores)
    with pytest.raises(UserError, match=message):
        rank(scores, out=scores.parent / "out", **{"in_dist": "good"} | options)
    assert not (scores.parent / "out/tables").exists()


@pytest.mark.skipif(not OPENOOD.exists(), reason="needs OpenOOD's scores")
def test_it_gives_openoods_printed_figures_to_the_last_digit(tmp_path):
    grids = openood_grids(board_of(OPENOOD, "cifar10", ["cifar100", "tin"], tmp_path))
    printed = pd.read_csv(OPENOOD / "published.csv", index_col=0)
    for grid, metric in zip(grids, ("AUROC", "FPR@95"), strict=True):
        names = [re.sub(r"(\w+) OOD: Mean", r"\1ood", str(h)).lower() for h in grid.headings[2:]]
        ours = [f"{box.text} ± {box.spread}" for box in grid.rows[0][2:]]
        found = {name.split(": ")[-1]: text for name, text in zip(names, ours, strict=True)}
        assert found == printed[metric].to_dict()
