import pytest

from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.core.errors import UserError
from oodrepro.evaluation.comparison import compare, verdict
from oodrepro.evaluation.results import results_in
from synthetic import write, write_run

CELL = Cell("cifar10", "resnet34", "tinyimagenet_resize", "dvn", "none")
STAND_IN = CELL._replace(negative="tinyimagenet_rebuilt")
PERFECT, CHANCE = ([2, 3], [0, 1]), ([1, 1], [1, 1])


def rows_of(root, cell=CELL):
    rows = compare(results_in(root))
    return [row for row in rows if (row.published.cell, row.published.metric) == (cell, "auroc")]


@pytest.mark.parametrize(
    ("metric", "measured", "expected"),
    [
        ("auroc", 64.4, "reproduced"),
        ("auroc", 64.5, "better"),
        ("auroc", 60, "worse"),
        ("fpr_at_tpr95", 70, "worse"),
        ("detection_error", 50, "better"),
        ("test_error", 50, "better"),
    ],
)
def test_verdicts_follow_the_metrics_direction(metric, measured, expected):
    assert verdict(metric, 62.4, measured, tolerance=2) == expected


def test_one_measurement_answers_both_halves_of_table_2(tmp_path):
    rows = rows_of(write(tmp_path, [CELL], scores=PERFECT))
    assert [row.published.validation for row in rows] == ["ood", "adversarial"]
    assert {(r.measured, r.verdict) for r in rows} == {(100, "reproduced")}


def test_the_tolerance_comes_from_the_run(tmp_path):
    write_run(write(tmp_path, [CELL], scores=PERFECT), tolerance=0.1)
    assert {row.verdict for row in rows_of(tmp_path)} == {"better"}


def test_a_stand_in_answers_until_the_official_set_is_measured(tmp_path):
    row = rows_of(write(tmp_path, [STAND_IN], scores=CHANCE))[0]
    assert (row.result.cell, row.verdict, row.indicative) == (STAND_IN, "worse", True)
    row = rows_of(write(tmp_path, [CELL], scores=PERFECT))[0]
    assert (row.result.cell, row.measured) == (CELL, 100)
    assert [found.kind for found in row.deviations] == ["our choice of size and epochs"]


def test_the_doubt_about_odins_backbone_is_only_a_note(tmp_path):
    odin = CELL._replace(method="odin", validation="ood")
    (row,) = rows_of(write(tmp_path, [odin], scores=CHANCE), odin)
    assert "WideResNet-40-4" in row.note
    assert row.doubts == ("no spread between seeds was measured",)


def test_a_toy_run_is_never_compared(tmp_path):
    write_run(write(tmp_path, [CELL]), toy_data=True)
    rows = compare(results_in(tmp_path))
    assert {(row.verdict, row.measured) for row in rows} == {("not run", None)}
    assert all("toy" in row.reason for row in rows)


def test_a_cell_that_was_not_run_says_why(tmp_path):
    reasons = {"tinyimagenet_resize": "Offline.", "cub200 captions": "By hand."}
    write_run(tmp_path, unavailable=reasons)
    captions = Cell("cub200", CAPTIONER, "flowers102", "dvn", "none")
    reverse = captions._replace(in_dist="flowers102", negative="cub200")
    assert rows_of(tmp_path)[0].reason == "tinyimagenet_resize was not available: Offline."
    assert rows_of(tmp_path, captions)[0].reason == "cub200 captions was not available: By hand."
    assert rows_of(tmp_path, reverse)[0].reason == "not measured in this run"


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 1, "tolerance": "wide"}'])
def test_a_damaged_run_file_is_named(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UserError, match=r"run\.json"):
        results_in(tmp_path)


def test_seeds_are_averaged(tmp_path):
    write(tmp_path, [CELL], seed=10, scores=PERFECT)
    write(tmp_path, [CELL], seed=2, scores=CHANCE)
    result = results_in(tmp_path).by_cell[CELL]
    assert (result.seeds, result.values["auroc"]) == ([2, 10], 75)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"recipe": {"epochs": 6}}, "classifier.recipe.epochs is 200 in one and 6"),
        ({"splits": {"test": 50}}, "splits.test"),
        ({"counts": {"cifar10/test": 5000}}, "data.cifar10.count"),
    ],
)
def test_seeds_under_different_settings_are_refused(tmp_path, changes, key):
    write(tmp_path, [CELL])
    write(tmp_path, [CELL], seed=1, **changes)
    with pytest.raises(UserError, match=f"Seeds 0 and 1 of cifar10.*{key}"):
        results_in(tmp_path)


def test_seeds_that_change_nothing_count_once(tmp_path):
    msp, released = CELL._replace(method="msp"), {"recipe": {}, "fingerprint": "one checkpoint"}
    for seed in (0, 1):
        write(tmp_path, [msp, CELL], seed, scores=PERFECT, record=released)
    found = results_in(tmp_path).by_cell
    assert (found[msp].seeds, found[msp].spread("auroc")) == ([0], None)
    assert found[CELL].seeds == [0, 1]
