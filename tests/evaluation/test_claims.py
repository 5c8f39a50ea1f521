import numpy as np
import pytest

import toys
from oodrepro.cells import Cell
from oodrepro.evaluation.claims import findings, judge
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.claims import CLAIMS, Claim, Contest
from oodrepro.papers.published import published
from oodrepro.plan.selection import every_cell
from synthetic import measurement

NEGATIVES = ("svhn", "isun", "lsun_resize")


def cell(method, negative="svhn"):
    return Cell("cifar10", "resnet34", negative, method, "none")


def claim(negatives=NEGATIVES, **fields):
    contests = tuple(Contest(cell("dvn", name), cell("msp", name)) for name in negatives)
    return Claim("dvn_wins", "DVN wins", "Table 0", contests, **fields)


def separated(where, shift, seed=0, **changes):
    random = np.random.default_rng(0)
    scores = random.normal(shift, 1, 300), random.normal(0, 1, 300)
    return measurement(where, seed, scores=scores, **changes)


def results(*measurements, toy=False):
    return Results(Run(preset="test", toy_data=toy), gather(list(measurements)))


def leads(*shifts, **changes):
    """DVN's separation of each negative, against a baseline whose own is 1."""
    pairs = zip(NEGATIVES, shifts, strict=False)
    made = [
        (separated(cell("dvn", n), s, **changes), separated(cell("msp", n), 1)) for n, s in pairs
    ]
    return results(*(each for pair in made for each in pair))


@pytest.mark.parametrize(
    ("shifts", "of_most", "of_all"),
    [
        ((), "untested", "untested"),
        ((2, 2, 2), "supported", "supported"),
        ((2, 2, 1), "supported", "inconclusive"),
        ((2, 2, 0), "supported", "contradicted"),
        ((2, 0), "inconclusive", "contradicted"),
        ((1, 1, 1), "inconclusive", "inconclusive"),
        ((2, 0, 0), "contradicted", "contradicted"),
    ],
)
def test_verdicts(shifts, of_most, of_all):
    assert judge(claim(), leads(*shifts)).verdict == of_most
    assert judge(claim(needs="all"), leads(*shifts)).verdict == of_all


def test_a_lead_must_pass_the_threshold():
    assert judge(claim(), leads(1.02)).verdict == "supported"
    assert judge(claim(threshold=5), leads(1.02)).verdict == "contradicted"


def test_one_dissenting_seed_leaves_a_contest_open():
    ours = [separated(cell("dvn"), shift, seed) for seed, shift in enumerate((3, 0.9))]
    found = judge(claim(), results(*ours, *(separated(cell("msp"), 1, seed) for seed in (0, 1))))
    assert found.evidence[0].lead.low > 0
    assert found.verdict == "inconclusive"


def test_a_small_or_partial_run_is_only_indicative():
    assert not judge(claim(), leads(0, 0, 0)).indicative
    assert judge(claim(), leads(0, 0, 0, recipe={"width": 0.25})).indicative
    assert judge(claim(), leads(0, 0)).indicative


def test_a_stand_in_never_meets_the_official_set():
    ours = separated(cell("dvn", "tinyimagenet_rebuilt"), 3)
    theirs = separated(cell("msp", "tinyimagenet_resize"), 1)
    assert judge(claim(["tinyimagenet_resize"]), results(ours, theirs)).verdict == "untested"


def test_toy_results_test_no_claim():
    toy = results(separated(cell("dvn"), 3), toy=True)
    assert {finding.verdict for finding in findings(toy)} == {"untested"}


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_a_full_run_measures_every_contest(claim):
    named = {cell for contest in claim.contests for cell in contest if cell}
    assert named
    assert named <= set(every_cell(toys.settings(preset="paper")))


def test_the_papers_own_numbers_pass_every_rule_that_they_can_answer():
    printed = {(row.cell, row.metric): row.value for row in published()}
    printed |= {(c, "test_accuracy"): 100 - v for (c, m), v in printed.items() if m == "test_error"}
    answered = 0
    for claim in CLAIMS:
        values = [[printed.get((c, claim.metric)) if c else 0 for c in t] for t in claim.contests]
        wins = [a - b > claim.threshold for a, b in values if None not in (a, b)]
        if wins:
            answered += 1
            assert np.mean(wins) > 0.5, claim.name
    assert answered >= 12
