"""Which run is the best evidence, and which of its verdicts are firm."""

from itertools import chain, permutations

import numpy as np
import pytest
from scipy.stats import norm

from oodrepro.core.cells import Cell
from oodrepro.evaluation.claims import judge
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.evidence import best_run, merged, results_among_peers, with_peers
from oodrepro.evaluation.firmness import seed_spread
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.measurements import save_measurement
from oodrepro.papers.claims import Claim, Pair
from synthetic import measurement, write_run

# Their published AUROCs are 95.5, 98.1, 99.0 and 98.0.
ODIN = Cell("cifar10", "densenet100", "svhn", "odin", "ood")
MAHALANOBIS = ODIN._replace(method="mahalanobis")
DVN = ODIN._replace(method="dvn", validation="none")
DIRICHLET = Cell("cifar10", "vgg13", "isun", "dirichlet", "none")
MSP = DIRICHLET._replace(method="msp")
RELEASED = {"record": {"recipe": {}, "options": {"checkpoint": "a.pth"}, "fingerprint": "theirs"}}
NARROW = {"recipe": {"width": 0.5}}


def at(cell, auroc, seed=0, count=1000, **changes):
    """Two Gaussians, as far apart as this AUROC takes. A DenseNet is the released one."""
    quantiles = norm.ppf((np.arange(count) + 0.5) / count)
    scores = quantiles + np.sqrt(2) * norm.ppf(auroc / 100), quantiles
    released = RELEASED if cell.backbone == "densenet100" else {}
    return measurement(cell, seed, scores=scores, **released | changes)


def seeds(cell, *aurocs, **changes):
    return [at(cell, auroc, seed, **changes) for seed, auroc in enumerate(aurocs)]


def run(*measurements, name="test", toy=False, tolerance=2):
    about = Run(preset=name, toy_data=toy, tolerance=tolerance)
    return Results(about, gather(list(measurements), name))


def row(cell, results, metric="auroc"):
    rows = compare(results)
    return next(r for r in rows if (r.published.cell, r.published.metric) == (cell, metric))


@pytest.mark.parametrize("sample", [{}, {"splits": {"test": 3000}}])
@pytest.mark.parametrize(
    ("auroc", "verdict", "firm"),
    [
        (95.5, "reproduced", True),
        (93.6, "reproduced", False),
        (93.4, "worse", False),
        (80, "worse", True),
    ],
)
def test_the_whole_interval_must_have_the_verdict(sample, auroc, verdict, firm):
    found = row(ODIN, run(at(ODIN, auroc, **sample)))
    assert (found.verdict, found.firm) == (verdict, firm)


@pytest.mark.parametrize("recipe", [{"width": 0.5}, {"epochs": 30}])
def test_a_smaller_classifier_than_the_papers_is_never_firm(recipe):
    assert row(DIRICHLET, run(*seeds(DIRICHLET, 50, 50, 50))).firm
    assert not row(DIRICHLET, run(*seeds(DIRICHLET, 50, 50, 50, recipe=recipe))).firm


def test_part_of_a_training_set_counts_only_against_what_learns_from_it():
    part = {"counts": {"cifar10/train": 25_000}}
    assert row(ODIN, run(at(ODIN, 95.5, **part))).firm
    assert row(MAHALANOBIS, run(at(MAHALANOBIS, 98.1, **part))).doubts == ("partial set",)


def test_tuning_on_fewer_images_is_never_firm():
    found = row(ODIN, run(at(ODIN, 95.5, splits={"validation": 400})))
    assert found.doubts == ("smaller validation set",)


@pytest.mark.parametrize(
    "cell",
    [
        Cell("cifar10", "densenet100", "bim", "kd_pu", "adversarial"),
        ODIN._replace(validation="adversarial"),
        DIRICHLET._replace(method="mc_dropout"),
    ],
)
def test_a_baseline_that_we_guessed_is_never_firm(cell):
    assert row(cell, run(*seeds(cell, 20, 20, 20))).doubts == ("inferred implementation",)


def test_a_table_whose_effect_lies_within_the_tolerance_is_never_firm():
    cell = Cell("cifar10", "densenet100", "", "cross_entropy", "")
    found = row(cell, run(measurement(cell, accuracy=95.2, **RELEASED)), "test_error")
    assert (found.verdict, found.firm) == ("reproduced", False)


@pytest.mark.parametrize(
    ("lender", "aurocs", "doubts"),
    [
        (DIRICHLET, (90,), ("no spread between seeds was measured",)),
        (
            DIRICHLET._replace(backbone="resnet18"),
            (90, 90.1),
            ("no spread between seeds was measured",),
        ),
        (DIRICHLET, (90, 90.1), ()),
        (DIRICHLET, (90, 92), ("another seed could change it",)),
        (MSP, (90, 90.1), ()),
        (MSP._replace(in_dist="svhn"), (90, 92), ("another seed could change it",)),
    ],
)
def test_one_seed_borrows_the_spread_of_its_architecture(lender, aurocs, doubts):
    both = run(at(DIRICHLET, 98)), run(*seeds(lender, *aurocs, **NARROW), name="small")
    assert row(DIRICHLET, merged(both)).doubts == doubts
    assert row(DIRICHLET, with_peers(both)[0]).doubts == doubts


def test_a_spread_is_borrowed_from_the_same_negatives_or_else_from_photographs():
    def borrowed(**gaps):
        lenders = (
            seeds(MSP._replace(negative=n), 80, 80 + gap, **NARROW) for n, gap in gaps.items()
        )
        best = merged([run(at(DIRICHLET, 98)), run(*chain(*lenders), name="small")])
        return seed_spread([best.by_cell[DIRICHLET]], "auroc", best)

    assert borrowed(gaussian_noise=10) is None
    assert borrowed(gaussian_noise=10, svhn=4) == pytest.approx(4 / 2**0.5, abs=0.02)
    assert borrowed(svhn=4, isun=1) == pytest.approx(1 / 2**0.5, abs=0.02)


def test_three_seeds_have_a_spread_of_their_own_and_a_lead_has_that_of_its_differences():
    full = run(*seeds(DIRICHLET, 95, 96, 97), *seeds(MSP, 91, 92.5, 94))
    best = merged([full, run(*seeds(DIRICHLET, 60, 90, **NARROW), name="small")])
    sides = [best.by_cell[DIRICHLET], best.by_cell[MSP]]
    assert seed_spread(sides[:1], "auroc", best) == pytest.approx(1, abs=0.01)
    assert seed_spread(sides, "auroc", best) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("method", "auroc", "doubts"),
    [
        ("dvn_reading_ratio", 60, ()),
        ("dvn_reading_ratio", 98, ("another interpretation changes it",)),
        ("dvn_bernoulli", 98, ("another interpretation changes it",)),
        ("dvn_length_8", 98, ("another interpretation changes it",)),
        # Neither an ablation nor the diagnostic is a reading.
        ("dvn_label_encoder", 98, ("no other interpretation was run",)),
        ("dvn_normalised_negatives", 99, ("no other interpretation was run",)),
    ],
)
def test_a_verdict_must_survive_each_reading(method, auroc, doubts):
    made = run(*seeds(DVN, 20, 20.5), at(DVN._replace(method=method), auroc))
    assert row(DVN, made).doubts == doubts


def test_a_longer_run_is_the_better_evidence_and_is_as_firm():
    reading = at(DVN._replace(method="dvn_reading_ratio"), 60)
    short = run(*seeds(DVN, 20, 20.5, verifier_recipe={"epochs": 8}), reading, name="short")
    found = row(DVN, merged([short, run(at(DVN, 21, verifier_recipe={"epochs": 30}), name="long")]))
    assert (found.preset, found.firm) == ("long", True)
    assert [str(other) for other in found.other_runs] == ["short 20.25 (worse)"]


def test_the_autoencoders_readings_do_not_vouch_for_glow():
    glow = DVN._replace(method="dvn_glow")
    made = run(*seeds(glow, 20, 20), at(DVN, 20), at(DVN._replace(method="dvn_length_8"), 20))
    assert row(glow, made).doubts == ("no other interpretation was run",)


@pytest.mark.parametrize("aurocs", list(permutations([98, 60, 99.9])))
def test_the_choice_of_evidence_never_looks_at_what_was_found(aurocs):
    fewest_departures, largest, weak = aurocs
    runs = [
        run(at(DIRICHLET, fewest_departures, count=300, recipe={"epochs": 30}), name="short"),
        run(at(DIRICHLET, largest, recipe={"epochs": 100, "width": 0.9}), name="narrow"),
        run(at(DIRICHLET, weak, record={"held_out": {"accuracy": 50}}), name="failed"),
        run(at(DIRICHLET, 98), name="demo", toy=True),
    ]
    found = row(DIRICHLET, merged(runs))
    assert [found.preset, *(other.preset for other in found.other_runs)] == [
        "short",
        "narrow",
        "failed",
    ]


def test_two_runs_never_have_different_firm_verdicts():
    sample = run(at(ODIN, 80, count=500), name="sample")
    sample, whole = with_peers([sample, run(at(ODIN, 95.5), name="whole")])
    assert row(ODIN, whole).firm
    assert row(ODIN, sample).doubts == ("better evidence disagrees",)


def test_a_preset_knows_the_real_runs_beside_it(tmp_path):
    for name, auroc, toy in (("first", 95, False), ("second", 80, False), ("demo", 70, True)):
        save_measurement(tmp_path / name, at(ODIN, auroc))
        write_run(tmp_path / name, preset=name, toy_data=toy)
    found = row(ODIN, results_among_peers(tmp_path / "first"))
    assert (found.preset, [other.preset for other in found.other_runs]) == ("first", ["second"])
    copy = (tmp_path / "first").rename(tmp_path / "elsewhere")
    assert row(ODIN, results_among_peers(copy)).other_runs == ()


@pytest.mark.parametrize(("tolerances", "used"), [((1, 1), 1), ((1, 5), 2)])
def test_runs_that_differ_in_tolerance_are_merged_under_the_default(tolerances, used):
    assert merged(run(at(ODIN, 90), tolerance=each) for each in tolerances).run.tolerance == used


def test_two_methods_are_compared_only_within_one_preset():
    claim = Claim("wins", "", "", (Pair(DIRICHLET, MSP),))
    full = run(at(DIRICHLET, 99), name="full")
    assert judge(claim, merged([full, run(at(MSP, 90), name="other")])).verdict == "untested"
    both = merged([full, run(at(DIRICHLET, 80, **NARROW), at(MSP, 90, **NARROW), name="small")])
    found = judge(claim, both)
    assert (found.verdict, found.presets, found.firm) == ("contradicted", ["small"], False)
    assert best_run([DIRICHLET, MSP], both).name == "small"
    assert best_run([DIRICHLET], both).name == "full"


def test_a_claim_is_judged_on_its_firm_comparisons_and_says_what_they_cover():
    narrow = [MSP, MSP._replace(negative="lsun_resize")]
    claim = Claim("good", "", "", tuple(map(Pair, (ODIN, *narrow))), threshold=90)
    lost = [at(cell, 60, **NARROW) for cell in narrow]
    found = judge(claim, run(*lost))
    assert (found.verdict, found.firm) == ("contradicted", False)
    found = judge(claim, run(*lost, at(ODIN, 99)))
    assert (found.verdict, found.firm) == ("supported", True)
    assert found.covers == "DenseNet-100 on CIFAR-10 against SVHN"


def test_comparisons_that_a_full_run_leaves_open_count_against_a_firm_claim():
    cells = [ODIN._replace(negative=name) for name in ("svhn", "isun", "lsun_resize")]
    claim = Claim("good", "", "", tuple(map(Pair, cells)), threshold=90)
    found = judge(claim, run(*map(at, cells, (99, 90, 90.1))))
    assert (found.verdict, found.firm) == ("inconclusive", False)
