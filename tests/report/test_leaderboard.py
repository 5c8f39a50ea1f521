import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from oodrepro.core.cells import Cell
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.results import results_in
from oodrepro.methods.library import LIBRARY
from oodrepro.report.render import render_leaderboard
from oodrepro.workflow.plan import Plan
from synthetic import write
from toys import settings

NEAR, FAR = ("cifar100", "tinyimagenet_smooth"), ("svhn", "isun")
GOOD, *NEGATIVES = np.random.default_rng(0).normal(size=(5, 300)).round(3)
# How far each method sets the negatives apart.
GAPS = {"msp": 1, "knn": 2, "mine": 1.999, "odin": 3, "feature_verifier": 4, "vim": 5}


@pytest.fixture
def root(tmp_path):
    for method, gap in GAPS.items():
        for name, scores in list(zip(NEAR + FAR, NEGATIVES, strict=True))[method == "vim" :]:
            cell = Cell(
                "cifar10", "densenet100", name, method, "ood" if method == "odin" else "none"
            )
            write(tmp_path, [cell], scores=(GOOD, scores - gap))
    return tmp_path


def test_rows_are_sorted_and_only_a_fair_one_is_the_best(root):
    results = results_in(root)
    render_leaderboard(root, boards(results), results)
    rows = pd.read_csv(root / "tables/leaderboard.csv", keep_default_na=False)
    means = rows.query("negative == '' and metric == 'auroc' and group == 'near'").set_index(
        "method"
    )
    assert list(means.index) == ["feature_verifier", "odin", "knn", "mine", "msp"]
    truth = np.arange(600) < 300
    expected = np.mean([roc_auc_score(truth, np.r_[GOOD, each - 2]) for each in NEGATIVES[:2]])
    assert float(means.value["knn"]) == pytest.approx(100 * expected, abs=0.01)
    assert list(means.marks[:3]) == ["designed on these test sets", "tuned on negatives", ""]
    assert list(means.best) == ["false", "false", "true", "false", "false"]
    assert means.level_with_best["msp"] == means.level_with_best["odin"] == "false"
    assert rows.query("method == 'vim'")["rank"].min() == 6

    ours, theirs = ((root / f"tables/leaderboard{end}.md").read_text() for end in ("", "_openood"))
    for text, metric in ((ours, "fpr_at_tpr95"), (theirs, "fpr_at_tpr95_ood_positive")):
        (fpr,) = rows.query("method == 'knn' and negative == '' and group == 'near'")[
            lambda found, metric=metric: found.metric == metric
        ].value
        assert f"**{float(fpr):.1f}**" in text
    assert "OpenOOD's" in theirs


def test_a_near_tie_is_level_and_other_images_never_win(tmp_path):
    cell, noise = Cell("cifar10", "vgg13", "svhn", "msp", "none"), NEGATIVES[1] / 10
    write(tmp_path, [cell], scores=(GOOD, NEGATIVES[0] - 1))
    write(tmp_path, [cell._replace(method="knn")], scores=(GOOD + noise, NEGATIVES[0] - 1))
    write(tmp_path, [cell._replace(method="vim")], scores=([1], [0]), counts={"svhn/test": 9})
    ((apart, best, level),) = (board.entrants for board in boards(results_in(tmp_path)))
    assert (apart.cell.method, apart.elsewhere, apart.best) == ("vim", {"far"}, set())
    assert ("far", "auroc") in best.best
    assert level.level == {"far"}


def test_methods_and_negatives_narrow_it(root):
    (board,) = boards(results_in(root), ["msp", "vim"], ["isun"])
    assert board.groups == {"far": ["isun"]}
    assert [entrant.cell.method for entrant in board.entrants] == ["vim", "msp"]


def test_a_users_additions_join_it_and_the_library_shares_one_pass(tmp_path):
    own = {"detectors": {"gen": "pytorch_ood.detector:GEN"}, "negatives": {"mine": tmp_path}}
    plan = Plan(settings(preset="reference", own=own, results_dir=tmp_path, data_dir=tmp_path))
    cells = [cell for cell in plan.cells("leaderboard") if cell.in_dist == "cifar10"]
    assert len(methods := {cell.method for cell in cells}) > 25
    assert {cell.method for cell in cells if cell.negative == "mine"} == methods
    jobs = plan.specs.scoring(cell for cell in cells if cell.method in {*LIBRARY, "gen", "knn"})
    assert len(jobs) == 1
