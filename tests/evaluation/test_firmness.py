"""Which verdicts a departure of ours could explain."""

import numpy as np
import pytest
from scipy.stats import norm

from oodrepro.core.cells import Cell
from oodrepro.evaluation.claims import judge
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.claims import Claim, Pair
from oodrepro.papers.dvn.figures import LENGTHS_FIGURE
from oodrepro.papers.dvn.tables import TABLES
from oodrepro.report.grid import fill
from synthetic import measurement

# Their published AUROCs are 95.5, 98.1 and 99.0.
ODIN = Cell("cifar10", "densenet100", "svhn", "odin", "ood")
MAHALANOBIS = ODIN._replace(method="mahalanobis")
DVN = ODIN._replace(method="dvn", validation="none")
SAMPLED = {"splits": {"test": 3000}}
RELEASED = {"record": {"recipe": {}, "options": {"checkpoint": "a.pth"}}}
EIGHT_EPOCHS = {"verifier_recipe": {"epochs": 8}}


def at(cell, auroc, count=1000, **changes):
    """Two Gaussians, as far apart as this AUROC takes."""
    quantiles = norm.ppf((np.arange(count) + 0.5) / count)
    scores = quantiles + np.sqrt(2) * norm.ppf(auroc / 100), quantiles
    return measurement(cell, scores=scores, **changes)


def results(*measurements):
    return Results(Run(preset="test", toy_data=False), gather(list(measurements)))


def row(cell, *measurements):
    rows = compare(results(*measurements))
    return next(r for r in rows if (r.published.cell, r.published.metric) == (cell, "auroc"))


def series(*aurocs, shortest=8):
    return [
        at(LENGTHS_FIGURE.cell(name, method), auroc, 100, verifier_recipe={"epochs": epochs})
        for name in LENGTHS_FIGURE.negatives
        for method, auroc, epochs in zip(
            LENGTHS_FIGURE.methods, aurocs, [shortest * n for n in (1, 2, 4, 8)], strict=False
        )
    ]


@pytest.mark.parametrize("fewer", [SAMPLED, {"counts": {"svhn/test": 10_000}}])
@pytest.mark.parametrize(
    ("auroc", "verdict", "indicative"),
    [
        (95.5, "reproduced", False),
        (93.6, "reproduced", True),
        (93.4, "worse", True),
        (80, "worse", False),
    ],
)
def test_fewer_test_images_count_only_if_the_interval_is_open(fewer, auroc, verdict, indicative):
    found = row(ODIN, at(ODIN, auroc, **fewer))
    assert (found.verdict, found.indicative) == (verdict, indicative)


def test_a_whole_test_set_is_no_departure_however_close_the_verdict():
    assert not row(ODIN, at(ODIN, 93.6)).indicative


@pytest.mark.parametrize("recipe", [{"width": 0.5}, {"epochs": 30}])
@pytest.mark.parametrize("auroc", [95.5, 50])
def test_a_smaller_classifier_than_the_papers_stays_indicative(recipe, auroc):
    assert row(ODIN, at(ODIN, auroc, recipe=recipe)).indicative


def test_part_of_a_training_set_counts_only_against_what_learns_from_it():
    changes = RELEASED | {"counts": {"cifar10/train": 25_000}}
    assert not row(ODIN, at(ODIN, 95.5, **changes)).indicative
    assert row(MAHALANOBIS, at(MAHALANOBIS, 98.1, **changes)).indicative


@pytest.mark.parametrize(
    ("lengths", "auroc", "indicative"),
    [
        ([], 20, True),
        (series(20, 22, 23, 24), 20, False),
        # It is still rising, lacks its longest run, or is too short.
        (series(20, 22, 23, 27), 20, True),
        (series(20, 22, 23), 20, True),
        (series(20, 22, 23, 24, shortest=4), 20, True),
        # It has settled, but moved by more than the gap.
        (series(20, 22, 23, 24), 94, True),
    ],
)
def test_our_reading_of_dvns_recipe_is_firm_once_the_figure_has_settled(lengths, auroc, indicative):
    assert row(DVN, at(DVN, auroc, **EIGHT_EPOCHS), *lengths).indicative == indicative


def test_the_autoencoders_series_does_not_vouch_for_glow():
    glow = DVN._replace(method="dvn_glow")
    assert row(glow, at(glow, 20, **EIGHT_EPOCHS), *series(20, 20, 20, 20)).indicative


@pytest.mark.parametrize(("auroc", "marks"), [(95.5, ()), (93.6, ("*",))])
def test_a_table_stars_what_is_indicative(auroc, marks):
    spans = fill(TABLES[2], results(at(ODIN, auroc, **SAMPLED))).spans
    (span,) = (
        s for s in spans if s.source and (s.source[0], s.source[1].metric) == (ODIN, "auroc")
    )
    assert span.marks == marks


@pytest.mark.parametrize(
    ("firm", "narrow", "needs", "indicative"),
    [
        (2, 0, "most", False),
        (2, 1, "most", False),
        (1, 0, "most", True),
        (1, 2, "most", True),
        (1, 2, "all", False),
        (0, 3, "all", True),
    ],
)
def test_a_claim_is_firm_if_its_firm_contests_decide_it(firm, narrow, needs, indicative):
    cells = [ODIN._replace(negative=name) for name in ("svhn", "isun", "lsun_resize")]
    widths = enumerate([1] * firm + [0.5] * narrow)
    # On a backbone each, since one classifier of two widths would be a mixture.
    backbones = ("densenet100", "resnet34", "vgg13")
    cells = [cell._replace(backbone=name) for cell, name in zip(cells, backbones, strict=True)]
    claim = Claim("good", "", "", tuple(map(Pair, cells)), threshold=90, needs=needs)
    found = judge(claim, results(*(at(cells[i], 60 + i, recipe={"width": w}) for i, w in widths)))
    assert (found.verdict, found.indicative) == ("contradicted", indicative)
