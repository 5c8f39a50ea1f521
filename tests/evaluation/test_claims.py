import numpy as np
import pytest

import toys
from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.evaluation.claims import findings, judge
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.claims import Claim, Pair
from oodrepro.papers.registry import CLAIMS, every_cell, published
from synthetic import measurement

NAMED = {claim.name: claim for claim in CLAIMS}
WEAK = {"held_out": {"accuracy": 80}}
NEGATIVES = ("svhn", "isun", "lsun_resize")


def cell(method, negative="svhn"):
    return Cell("cifar10", "resnet34", negative, method, "none")


def claim(negatives=NEGATIVES, **fields):
    pairs = tuple(Pair(cell("dvn", name), cell("msp", name)) for name in negatives)
    return Claim("dvn_wins", "DVN wins", "Table 0", pairs, **fields)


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


def test_one_dissenting_seed_leaves_a_comparison_open():
    ours = [separated(cell("dvn"), shift, seed) for seed, shift in enumerate((3, 0.9))]
    found = judge(claim(), results(*ours, *(separated(cell("msp"), 1, seed) for seed in (0, 1))))
    assert found.evidence[0].figure.low > 0
    assert found.verdict == "inconclusive"


def test_a_stand_in_never_meets_the_official_set():
    ours = separated(cell("dvn", "tinyimagenet_rebuilt"), 3)
    theirs = separated(cell("msp", "tinyimagenet_resize"), 1)
    assert judge(claim(["tinyimagenet_resize"]), results(ours, theirs)).verdict == "untested"


def test_a_weak_classifier_on_either_side_leaves_a_comparison_untested():
    for ours, theirs in ((WEAK, {}), ({}, WEAK)):
        pair = separated(cell("dvn"), 0, record=ours), separated(cell("msp"), 3, record=theirs)
        found = judge(claim(), results(*pair))
        assert (found.verdict, found.indicative) == ("untested", False)
        assert "80.00% accurate" in found.doubts[0]
        assert found.evidence[0].figure.value < -40


def test_an_untested_comparison_does_not_count():
    made = [separated(cell("dvn"), 2), separated(cell("dvn", "isun"), 0, record=WEAK)]
    mixed = results(*made, *(separated(cell("msp", name), 1) for name in NEGATIVES))
    found = judge(claim(NEGATIVES[:2]), mixed)
    assert (found.verdict, found.indicative, found.independent) == ("supported", True, {"won": 1})


@pytest.mark.parametrize(
    ("rivals", "expected"),
    [
        ({"none": 1}, "inconclusive"),
        ({"none": 1, "uniform": 1}, "inconclusive"),
        ({"none": 1, "uniform": 1, "prediction": 1}, "supported"),
        ({"none": 5}, "contradicted"),
    ],
)
def test_the_best_of_several_must_meet_every_rival(rivals, expected):
    ours = Cell("cifar10", "vgg13", "isun", "dirichlet", "none")
    made = [separated(ours, 3, seed) for seed in range(3)]
    for prior, shift in rivals.items():
        rival = ours._replace(method=f"dirichlet_prior_{prior}")
        made += [separated(rival, shift, seed) for seed in range(3)]
    assert judge(NAMED["dirichlet_prior_is_best"], results(*made)).verdict == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [(-2, -1, "untested"), (0.1, -1, "untested"), (1, -1, "supported"), (-1, 1, "contradicted")],
)
def test_an_ablation_needs_one_detector_that_beats_chance(ours, theirs, expected):
    shared = {"verifier_record": {"fingerprint": "one"}}
    pair = (("dvn", ours), ("dvn_gaussian_prior", theirs))
    made = results(*(separated(cell(method), shift, **shared) for method, shift in pair))
    assert judge(NAMED["dvn_prior_helps"], made).verdict == expected


@pytest.mark.parametrize(
    ("skill", "expected"),
    [
        ({"own_image_preferred": 70}, "supported"),
        ({"own_image_preferred": 51}, "untested"),
        ({}, "untested"),
    ],
)
def test_a_captioner_is_held_to_its_own_skill(skill, expected):
    captions = Cell("cub200", CAPTIONER, "flowers102", "dvn", "none")
    made = results(separated(captions, 2, record={"held_out": skill}))
    assert judge(NAMED["dvn_verifies_captions"], made).verdict == expected


@pytest.mark.parametrize("name", ["dvn_prior_helps", "dirichlet_step_helps"])
@pytest.mark.parametrize(
    ("shift", "expected"),
    [(1.1, "supported"), (1.01, "inconclusive"), (0.99, "inconclusive"), (0.9, "contradicted")],
)
def test_the_variants_of_both_papers_tie_within_half_a_point(name, shift, expected):
    ours, theirs = NAMED[name].pairs[0]
    assert (
        judge(NAMED[name], results(separated(ours, shift), separated(theirs, 1))).verdict
        == expected
    )


def trained_apart(ours, theirs, **changes):
    """The Dirichlet score's separation under each seed, against maximum softmax's."""
    msp = Cell("cifar10", "vgg13", "isun", "msp", "none")
    dirichlet = msp._replace(method="dirichlet")
    made = [separated(dirichlet, shift, seed, **changes) for seed, shift in enumerate(ours)]
    made += [separated(msp, shift, seed) for seed, shift in enumerate(theirs)]
    return judge(NAMED["dirichlet_beats_msp"], results(*made))


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([3], [1], "supported"),
        ([3, 2.9], [1], "supported"),
        ([0], [1, 1.1], "contradicted"),
        # Ahead, by less than seeds differ.
        ([1.2], [1, 2], "inconclusive"),
        ([1.2, 2.2, 1.7], [1, 2, 1.5], "supported"),
        ([1.2, 2.2, 1.4], [1, 2, 1.5], "inconclusive"),
    ],
)
def test_a_lead_must_pass_the_spread_between_seeds(ours, theirs, expected):
    assert trained_apart(ours, theirs).verdict == expected


@pytest.mark.parametrize("ours", [[3, 3.1, 2.9], [0, 0.1, 0.2]])
def test_a_classifier_that_trained_longer_neither_wins_nor_loses(ours):
    assert trained_apart(ours, [1, 1.1, 0.9]).verdict != "untested"
    found = trained_apart(ours, [1, 1.1, 0.9], recipe={"epochs": 400})
    assert (found.verdict, "more epochs" in found.doubts[0]) == ("untested", True)


def test_seeds_on_the_same_weights_are_no_new_trainings():
    assert trained_apart([3, 3.1, 3.2], [1]).firm
    found = trained_apart([3, 3.1, 3.2], [1], record={"fingerprint": "one"})
    assert found.doubts == ["no spread between seeds was measured"]


@pytest.mark.parametrize(
    ("light", "recipe", "expected"),
    [(94, {}, "supported"), (80, {}, "untested"), (94, {"epochs": 1}, "untested")],
)
def test_a_loss_that_is_said_to_cost_accuracy_is_vouched_for_by_its_rival(light, recipe, expected):
    ours = Cell("cifar10", "resnet18", "", "dirichlet", "")
    heavy = ours._replace(method="dirichlet_eta_10")
    made = [measurement(ours, seed, accuracy=light) for seed in range(3)]
    made += [measurement(heavy, seed, accuracy=50, recipe=recipe) for seed in range(3)]
    assert judge(NAMED["dirichlet_heavy_eta_costs_accuracy"], results(*made)).verdict == expected


def test_one_set_of_scores_counts_once():
    """Four wins of one verifier on the same images weigh less than two other sets' losses."""
    made = []
    for backbone, negative, shift in (
        ("resnet34", "svhn", 2),
        ("densenet100", "svhn", 2.01),
        ("resnet34", "lsun_resize", 0),
        ("resnet34", "tinyimagenet_resize", 0),
    ):
        dvn = Cell("cifar10", backbone, negative, "dvn", "none")
        tunings = ("ood", "adversarial") if shift else ("ood",)
        made += [separated(dvn, shift)]
        made += [separated(dvn._replace(method="odin", validation=v), 1) for v in tunings]
    found = judge(NAMED["dvn_beats_odin"], results(*made))
    assert (found.outcomes, found.independent) == ({"won": 4, "lost": 2}, {"won": 1, "lost": 2})
    assert found.verdict == "contradicted"


def test_a_rivals_scores_count_once_too():
    pairs = tuple(Pair(cell(method), cell("msp")) for method in ("knn", "vim"))
    made = (separated(cell(m), shift) for m, shift in (("knn", 2), ("vim", 3), ("msp", 1)))
    assert judge(Claim("dvn_x", "", "", pairs), results(*made)).independent == {"won": 1}


def test_toy_results_test_no_claim():
    toy = results(separated(cell("dvn"), 3), toy=True)
    assert {finding.verdict for finding in findings(toy)} == {"untested"}


@pytest.mark.parametrize(("identity", "verdict"), [(1, "supported"), (3, "contradicted")])
def test_compressing_functions_must_beat_every_other_function(identity, verdict):
    shifts = {"identity": identity, "square": 1, "sigmoid": 1, "softsign": 1}
    claim = NAMED["dirichlet_compression_is_best"]
    cells = {side for pair in claim.pairs for side in pair}
    network = {"record": {"fingerprint": "shared"}}
    made = [separated(c, shifts.get(c.method.split("_")[-1], 2), **network) for c in cells]
    assert judge(claim, results(*made)).verdict == verdict


@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.name)
def test_a_full_run_measures_every_comparison(claim):
    named = {cell for pair in claim.pairs for cell in pair if cell}
    assert named
    assert named <= set(every_cell(toys.settings(preset="paper")))


def test_the_papers_own_numbers_pass_every_rule_that_they_can_answer():
    printed = {(row.cell, row.metric): row.value for row in published()}
    printed |= {(c, "test_accuracy"): 100 - v for (c, m), v in printed.items() if m == "test_error"}
    answered = 0
    for claim in CLAIMS:
        values = [[printed.get((c, claim.metric)) if c else 0 for c in t] for t in claim.pairs]
        wins = [a - b > claim.threshold for a, b in values if None not in (a, b)]
        if wins:
            answered += 1
            assert np.mean(wins) > 0.5, claim.name
    assert answered >= 12
