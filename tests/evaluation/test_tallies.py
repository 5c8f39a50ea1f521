import pytest

from oodrepro.core.cells import Cell
from oodrepro.evaluation.comparison import compare, tallies
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.registry import published
from synthetic import measurement

DVN = Cell("cifar10", "resnet34", "svhn", "dvn", "none")
SUF = DVN._replace(method="mahalanobis", validation="ood")
PERFECT, REVERSED = ([2, 3], [0, 1]), ([0, 1], [2, 3])


def tallied(*measurements):
    results = Results(Run(preset="test", toy_data=False), gather(list(measurements)))
    return {tally.title: tally for tally in tallies(compare(results))}


def counted_aurocs(tally):
    return [row for row in tally.rows if row.counted and row.published.metric == "auroc"]


def test_every_printed_number_is_in_one_tally():
    found = tallied(measurement(DVN), measurement(SUF))
    assert sum(tally.verdicts.total() for tally in found.values()) == len(published())


def test_a_method_gets_no_credit_for_its_baselines_variants_or_classifier():
    found = tallied(
        measurement(DVN, scores=REVERSED),
        measurement(SUF, scores=PERFECT),
        measurement(DVN._replace(method="dvn_glow"), scores=PERFECT),
        measurement(Cell("cifar10", "densenet100", "", "cross_entropy", ""), accuracy=95.5),
    )
    titles = ("DVN itself", "DVN's variants", "DVN's baselines")
    verdicts = [[row.verdict for row in counted_aurocs(found[title])] for title in titles]
    assert verdicts == [["worse"], ["reproduced"], ["reproduced"]]


def test_every_place_that_prints_a_number_counts_but_its_auroc_is_distinct_once():
    tally = tallied(measurement(DVN, scores=REVERSED))["DVN itself"]
    assert (tally.verdicts["worse"], len(counted_aurocs(tally))) == (11, 1)


def test_untested_numbers_are_not_counted():
    weak = measurement(SUF, scores=PERFECT, record={"held_out": {"accuracy": 50}})
    tally = tallied(weak)["DVN's baselines"]
    assert (counted_aurocs(tally), tally.verdicts["untested"]) == ([], 3)


@pytest.mark.parametrize(
    ("negative", "weights", "count"),
    [("svhn", {}, 1), ("svhn", {"fingerprint": "other"}, 2), ("bim", {}, 2)],
)
def test_one_verifier_on_the_same_images_counts_once_under_two_classifiers(
    negative, weights, count
):
    first = DVN._replace(negative=negative)
    second = measurement(first._replace(backbone="densenet100"), verifier_record=weights)
    assert len(counted_aurocs(tallied(measurement(first), second)["DVN itself"])) == count


def test_an_untested_twin_does_not_use_up_the_count():
    weak = measurement(DVN._replace(backbone="densenet100"), record={"held_out": {"accuracy": 50}})
    assert len(counted_aurocs(tallied(weak, measurement(DVN))["DVN itself"])) == 1


@pytest.mark.parametrize(("scores", "count"), [(PERFECT, 1), (REVERSED, 2)])
def test_two_tunings_that_give_the_same_scores_count_once(scores, count):
    other = measurement(SUF._replace(validation="adversarial"), scores=scores)
    found = tallied(measurement(SUF, scores=PERFECT), other)
    assert len(counted_aurocs(found["DVN's baselines"])) == count
