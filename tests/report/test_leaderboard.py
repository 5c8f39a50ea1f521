import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from oodrepro.core.cells import Cell
from oodrepro.evaluation.board import OVERALL, Board, Entrant, Scope, ScoreSample
from oodrepro.evaluation.evidence import merged
from oodrepro.evaluation.leaderboard import boards
from oodrepro.evaluation.results import Results, gather, results_in
from oodrepro.evaluation.rivals import against_rivals, holm
from oodrepro.evaluation.run import Run
from oodrepro.methods.library import LIBRARY
from oodrepro.report.leaderboard import groups_grid, sets_grid
from oodrepro.report.own_tables import own_tables
from oodrepro.report.render import render_rankings
from oodrepro.report.table_latex import as_latex
from oodrepro.workflow.plan import Plan
from synthetic import measurement, pages_of, write, write_run
from toys import settings

NEAR, FAR = ("cifar100", "tinyimagenet_smooth"), ("svhn", "isun")
GOOD, *NEGATIVES = np.random.default_rng(0).normal(size=(5, 300)).round(3)
# How far each method sets the negatives apart.
GAPS = {"msp": 1, "knn": 2, "mine": 1.999, "odin": 3, "feature_verifier": 4, "vim": 5}


CODE = {"settings": {"code": "mine.py:Mine"}}


def measurements():
    for method, gap in GAPS.items():
        for name, scores in list(zip(NEAR + FAR, NEGATIVES, strict=True))[method == "vim" :]:
            validation = {"odin": "ood", "mine": "adversarial"}.get(method, "none")
            cell = Cell("cifar10", "densenet100", name, method, validation)
            yield measurement(cell, scores=(GOOD, scores - gap), **CODE if method == "mine" else {})


def results_of(made, preset="test", **run):
    return Results(Run(preset=preset, toy_data=False, **run), gather(list(made), preset))


def entrant(title, *negatives, sets=("svhn",), **fields):
    samples = {seed: ScoreSample((GOOD, scores)) for seed, scores in enumerate(negatives)}
    cell = Cell("cifar10", "vgg13", "", title, "none")
    return Entrant(cell, title, dict.fromkeys(sets, samples), dict.fromkeys(sets), **fields)


def board_of(*entrants):
    groups = {"far": {name: name for name in entrants[0].samples}}
    return Board(("cifar10", "vgg13"), "CIFAR-10", groups, list(entrants))


def test_rows_are_ranked_by_a_score_that_is_shown_and_only_a_fair_one_is_the_best(tmp_path):
    titles = {"detectors": {"mine": "My method"}}
    files = render_rankings(tmp_path, results_of(measurements(), titles=titles))
    assert all((tmp_path / name).is_file() for name in (*files, "figures/leaderboard.png"))
    rows = pd.read_csv(tmp_path / "tables/leaderboard.csv", keep_default_na=False)
    means = rows.query("negative == '' and metric == 'auroc'").set_index(["group", "method"])
    overall, truth = means.loc["overall"], np.arange(600) < 300
    assert list(overall.index) == ["feature_verifier", "odin", "knn", "mine", "msp"]
    assert list(overall["rank"]) == list("12345")
    expected = [100 * roc_auc_score(truth, np.r_[GOOD, each - 2]) for each in NEGATIVES]
    assert overall.value["knn"] == pytest.approx(np.mean(expected), abs=1e-3)
    assert means.value["near", "knn"] == pytest.approx(np.mean(expected[:2]), abs=1e-3)
    marks = ["designed on these test sets", "tuned on the tested set", "", "", ""]
    assert list(overall.marks) == marks
    assert list(overall.best) == ["false", "false", "true", "false", "false"]
    assert overall.level_with_best["msp"] == overall.level_with_best["odin"] == "false"
    assert list(overall.rival) == ["", "", "", "KNN", ""]
    assert set(rows.query("method == 'vim'")["rank"]) == {""}

    def text(name):
        return (tmp_path / f"tables/{name}.md").read_text()

    fprs = rows.query("method == 'knn' and negative == '' and group == 'near'").set_index("metric")
    assert f"**{fprs.value['fpr_at_tpr95']:.1f}**" in text("leaderboard")
    assert f"**{fprs.value['fpr_at_tpr95_ood_positive']:.2f}**" in text("leaderboard_openood")
    paper = text("leaderboard_cifar10_densenet100")
    assert (
        f"| 3 | KNN | **{overall.value['knn']:.1f}** \\[{float(overall.ci_low['knn']):.1f}" in paper
    )
    assert "| My method minus KNN (p " in paper
    assert "| My method |" in text("own_auroc")


def test_only_a_row_tuned_on_the_tested_set_is_marked_also_in_the_users_tables(tmp_path):
    cell = Cell("cifar10", "vgg13", "svhn", "mine", "ood")
    honest = cell._replace(validation="adversarial")
    write(tmp_path, [cell, honest, honest._replace(negative="fgsm")], **CODE)
    write_run(tmp_path)
    results = results_in(tmp_path)
    (board,) = boards(results)
    rows = {row.title: row for row in board.entrants}
    assert {title: row.marks for title, row in rows.items()} == {
        "mine": "",
        "mine (tuned on the tested set)": "T",
    }
    assert [board.marks(rows["mine"], s) for s in (OVERALL, Scope("attacks"))] == ["", "T"]
    assert {row[1] for row in own_tables(results)[0].rows} == set(rows)


def test_the_librarys_rows_are_nobodys_own():
    cell = Cell("cifar10", "vgg13", "svhn", "pytorch_ood_gen", "none")
    results = results_of([measurement(cell, **CODE), measurement(cell._replace(method="react"))])
    assert own_tables(results) == against_rivals(boards(results)[0]) == []


def test_a_near_tie_is_level_and_other_images_never_win():
    plain, noisy = (
        entrant("plain", NEGATIVES[0] - 1),
        entrant("noisy", NEGATIVES[0] - 1 + NEGATIVES[1] / 10),
    )
    apart = replace(entrant("apart", NEGATIVES[0] - 9), images={"svhn": "others"})
    board = board_of(plain, noisy, apart)
    assert (board.ranks[apart], board.marks(apart, OVERALL)) == (1, "I")
    assert apart not in board.best(OVERALL)
    assert [board.is_level(each, OVERALL) for each in board.entrants] == [True, True, False]


def test_a_set_that_few_rows_met_unranks_nobody_and_a_row_with_no_value_is_a_note():
    rows = [entrant(name, NEGATIVES[0]) for name in "abe"]
    board = board_of(entrant("c", NEGATIVES[0], sets=("svhn", "rare")), *rows)
    assert list(board.ranks.values()) == [1, 1, 1, 1]
    grid = groups_grid(
        replace(board, entrants=[*board.entrants, entrant("d", GOOD, sets=["rare"])])
    )
    assert [row[1].text for row in grid.rows] == ["c", "a", "b", "e"]
    assert "No value in these columns: d." in map(str, grid.notes)


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_the_p_value_is_delongs_times_the_number_of_rivals():
    ours, theirs = NEGATIVES[0] - 1.06, NEGATIVES[0] - 1 + NEGATIVES[1] / 2
    wins = (GOOD[:, None] > ours) * 1.0 - (GOOD[:, None] > theirs)
    error = np.sqrt(sum(wins.mean(axis).var(ddof=1) / 300 for axis in (0, 1)))
    own, rival = entrant("own", ours, is_own=True), entrant("rival", theirs)
    (alone,) = against_rivals(board_of(own, rival))
    assert alone.difference.value == pytest.approx(100 * wins.mean(), abs=0.05)
    assert stats.norm.isf(alone.p_value / 2) == pytest.approx(wins.mean() / error, rel=0.07)
    (found,) = against_rivals(board_of(own, rival, entrant("near", theirs + 0.001)))
    assert found.rival is rival
    assert found.p_value == pytest.approx(2 * alone.p_value, rel=0.15)


def test_a_lead_that_the_seeds_dispute_is_not_significant():
    own = entrant("own", *(NEGATIVES[0] - gap for gap in (0.5, 2, 3)), is_own=True)
    (found,) = against_rivals(board_of(own, entrant("rival", *[NEGATIVES[0] - 1] * 3)))
    assert found.difference.low > 0
    assert found.p_value > 0.3


def test_times_are_shown_only_if_they_come_from_one_machine():
    def is_timed(*devices):
        made = []
        for method, device in zip(("msp", "knn"), devices, strict=True):
            one = measurement(Cell("cifar10", "vgg13", "svhn", method, "none"))
            machine = one.description.environment.model_copy(update={"device": device})
            changes = {"environment": machine, "milliseconds": 2}
            made.append(replace(one, description=one.description.model_copy(update=changes)))
        return boards(results_of(made))[0].is_timed

    assert is_timed("H100", "H100")
    assert not is_timed("H100", "T4")
    assert not is_timed("cpu (AVX2)", "cpu (AVX2)")


def test_methods_and_negatives_narrow_it_and_it_comes_from_one_preset():
    cell = Cell("cifar10", "densenet100", "isun", "msp", "none")
    larger = results_of([measurement(cell, scores=([1] * 900, [0] * 900))], "larger")
    (board,) = boards(merged([results_of(measurements()), larger]), ["msp", "vim"], ["isun"])
    assert (board.groups, board.preset) == ({"far": {"isun": "iSUN"}}, "test")
    assert [each.cell.method for each in board.ranks] == ["vim", "msp"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_forty_rows_with_three_seeds_fit_one_page(tmp_path):
    sets = ("CIFAR-100", "Tiny-ImageNet", "iSUN", "LSUN", "SVHN", "Photographs")
    row = entrant("", *(each - 2 for each in NEGATIVES[:3]), sets=sets)
    titles = [*map("{} (pytorch-ood)".format, list(LIBRARY.values())[:15]), *["Mahalanobis"] * 24]
    rows = [replace(row, title=title) for title in titles]
    grid = sets_grid(board_of(replace(row, title="Mine & 50%", is_own=True), *rows))
    assert pages_of({"board": as_latex(grid, most_pages=1)}, tmp_path) == {"board": 1}


def test_a_title_reaches_the_rendering_and_no_job(tmp_path):
    def planned(title):
        own = {
            "detectors": {"gen": {"code": "pytorch_ood.detector:GEN", "title": title}},
            "negatives": {"mine": {"path": tmp_path, "title": title}},
        }
        return Plan(settings(own=own, methods=["gen"], results_dir=tmp_path, data_dir=tmp_path))

    plain, titled = planned(""), planned("Ours")
    assert plain.settings.model_dump() == titled.settings.model_dump()
    assert plain.settings.own.titles == {}
    cells = plain.cells("leaderboard")
    assert plain.specs.scoring(cells) == titled.specs.scoring(cells) != []
    assert titled.settings.own.titles == {
        "detectors": {"gen": "Ours"},
        "negatives": {"mine": "Ours"},
    }


def test_a_users_additions_join_it_and_the_library_shares_one_pass(tmp_path):
    own = {"detectors": {"gen": "pytorch_ood.detector:GEN"}, "negatives": {"mine": tmp_path}}
    plan = Plan(settings(preset="reference", own=own, results_dir=tmp_path, data_dir=tmp_path))
    cells = [cell for cell in plan.cells("leaderboard") if cell.in_dist == "cifar10"]
    assert len(methods := {cell.method for cell in cells if cell.negative}) > 25
    assert {cell.method for cell in cells if cell.negative == "mine"} == methods
    jobs = plan.specs.scoring(cell for cell in cells if cell.method in {*LIBRARY, "gen", "knn"})
    assert len(jobs) == 1


def test_a_loss_shares_the_board_of_cross_entropy_with_its_accuracy():
    made = []
    for backbone, gap, accuracy in (("resnet34", 1, 90), ("resnet34+norm", 2, 80)):
        for seed in (0, 1):
            cell = Cell("cifar10", backbone, "svhn", "msp", "none")
            made.append(measurement(cell, seed, scores=(GOOD, NEGATIVES[seed] - gap)))
            cell = Cell("cifar10", backbone, "", "cross_entropy", "")
            made.append(measurement(cell, seed, accuracy=accuracy + 2 * seed))
    (board,) = boards(results_of(made, titles={"losses": {"norm": "Norm"}}))
    first, second, difference = ([box.text for box in row[1:3]] for row in sets_grid(board).rows)
    assert (first, second) == (["Norm + MSP", "81.0"], ["Cross-entropy + MSP", "91.0"])
    assert difference[0].startswith("Norm + MSP minus Cross-entropy + MSP")
    assert difference[1] == "-10.0"


def test_a_row_shows_its_chosen_value_and_no_row_is_tested_on_the_tuning_set():
    made = [measurement(Cell("cifar10", "vgg13", n, "msp", "none")) for n in NEAR]
    mine = measurement(Cell("cifar10", "vgg13", NEAR[0], "mine", "on_tinyimagenet_crop"), **CODE)
    mine.description.details["chosen"] = {"k": 10}
    results = results_of([*made, mine])
    (board,), title = boards(results), "mine (tuned on Tiny-ImageNet (crop)), k=10"
    assert {each.title: each.marks for each in board.entrants} == {"MSP": "", title: ""}
    assert list(board.groups["near"]) == ["cifar100"]
    assert title in [row[1] for row in own_tables(results)[0].rows]
