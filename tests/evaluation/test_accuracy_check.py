import pytest

from oodrepro.core.cells import Cell
from oodrepro.evaluation.accuracy_check import published_accuracy, why_untested
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.registry import published
from synthetic import measurement

# Published at 93.67.
ODIN = Cell("cifar10", "resnet34", "svhn", "odin", "ood")
ACCURACY = Cell("cifar10", "resnet34", "", "cross_entropy", "")


def results(*measurements):
    return Results(Run(preset="test", toy_data=False), gather(list(measurements)))


def why(first, *others):
    made = results(first, *others)
    return why_untested(made.by_cell[first.description.cell])


def held_out(accuracy):
    return {"held_out": {"accuracy": accuracy}}


@pytest.mark.parametrize(("accuracy", "passes"), [(99, True), (90.67, True), (90.66, False)])
def test_the_limit_lies_three_points_under_print(accuracy, passes):
    assert (why(measurement(ODIN, record=held_out(accuracy))) == "") == passes


def test_the_test_accuracy_of_the_same_weights_comes_before_the_held_out_one():
    memorised, unlucky = (measurement(ODIN, record=held_out(value)) for value in (100, 80))
    assert "85.00% accurate" in why(memorised, measurement(ACCURACY, accuracy=85))
    assert not why(unlucky, measurement(ACCURACY, accuracy=93))
    assert why(unlucky, measurement(ACCURACY, accuracy=93, record={"fingerprint": "other"}))


def test_the_accuracy_after_odins_step_is_not_the_classifiers():
    stepped = measurement(ACCURACY._replace(method="odin_mahalanobis"), accuracy=50)
    assert not why(stepped, measurement(ACCURACY, accuracy=93))


def test_one_weak_seed_fails_the_cell():
    assert "seed 1" in why(measurement(ODIN), measurement(ODIN, 1, record=held_out(90)))


@pytest.mark.parametrize("record", [{"held_out": {}}, held_out(float("nan"))])
def test_an_unknown_accuracy_does_not_pass(record):
    assert "no measured accuracy" in why(measurement(ODIN, record=record))


def test_a_classifier_with_no_published_accuracy_does_not_pass():
    assert "no published accuracy" in why(measurement(ODIN._replace(in_dist="tinyimagenet")))


def test_each_loss_is_held_to_its_own_print_or_else_to_the_plain_one():
    networks = ("cross_entropy", "dirichlet", "learned_confidence")
    assert [published_accuracy("svhn", "vgg13", name) for name in networks] == [96.8, 95.9, 96.8]


def test_only_the_captioner_has_printed_numbers_and_no_accuracy():
    lacking = {row.backbone for row in published() if not published_accuracy(*row.cell[:2])}
    assert lacking == {"show_attend_tell"}


@pytest.mark.parametrize("scores", [([1], [0]), ([0], [1])])
def test_a_weak_classifiers_numbers_are_untested_however_they_come_out(scores):
    weak = Cell("cifar10", "vgg13", "", "cross_entropy", "")
    msp = Cell("cifar10", "vgg13", "isun", "msp", "none")
    made = results(measurement(weak, accuracy=80), measurement(msp, scores=scores))
    rows = [row for row in compare(made) if row.measured is not None]
    assert [row.verdict for row in rows] == ["untested"] * 6
    assert all("more than 3 points under the published 93.2%" in row.reason for row in rows)
