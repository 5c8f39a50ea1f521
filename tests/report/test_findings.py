"""The page's checks against known results, and its evidence on DVN's score."""

import numpy as np
import pytest
from scipy.stats import norm, spearmanr
from sklearn.metrics import roc_auc_score

from oodrepro.core.cells import Cell
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.registry import published
from oodrepro.report.dvn_evidence import diagnostic, drop_needed, dvn_evidence, rank_correlation
from oodrepro.report.page.checks import checks
from synthetic import measurement

DVN = Cell("cifar10", "densenet100", "svhn", "dvn", "none")
CW = DVN._replace(negative="cw")
PERFECT, REVERSED = (range(50, 100), range(50)), (range(50), range(50, 100))
WEAK = {"record": {"held_out": {"accuracy": 50}}}
RELEASED = {"record": {"options": {"checkpoint": "densenet_cifar10.pth"}}}
CLEAN = np.random.default_rng(0).normal(0, 10, 200)


def results(*measurements):
    return Results(Run(preset="test", toy_data=False), gather(list(measurements)))


def checked(*measurements):
    return checks(found := results(*measurements), compare(found))


def evidence(*measurements):
    return dvn_evidence(results(*measurements))


def attacked(drop):
    """The first 90 correctly classified images, each with a lower score."""
    originals = CLEAN[np.arange(200) % 10 != 9][:90]
    return measurement(CW, scores=(CLEAN, originals - drop))


def test_the_checks_are_of_released_classifiers_on_the_official_sets():
    odin, mahalanobis = (DVN._replace(method=m, validation="ood") for m in ("odin", "mahalanobis"))
    assert not checked(measurement(mahalanobis))
    found = checked(
        measurement(mahalanobis, scores=PERFECT, **RELEASED),
        measurement(odin, scores=REVERSED, **RELEASED),
        measurement(odin._replace(negative="tinyimagenet_rebuilt"), **RELEASED),
    )
    assert {c.cell: c.agrees for c in found if c.cell} == {mahalanobis: True, odin: False}


def test_a_check_takes_lees_own_value_where_dvn_miscopies_it():
    cell = CW._replace(method="mahalanobis", validation="adversarial")
    assert [c.published for c in checked(measurement(cell, **RELEASED)) if c.cell] == [87.95]


def test_the_diagnostic_stands_beside_its_control_and_is_no_reading():
    treated, plain = (
        DVN._replace(method=f"dvn_{n}") for n in ("normalised_negatives", "reading_plain")
    )
    cells = [DVN, plain, treated, treated._replace(negative="test_images")]
    found = results(*map(measurement, cells))
    assert [other.cell for other in dvn_evidence(found).negatives[0].others] == [plain]
    on_svhn, control = diagnostic(found)
    assert (on_svhn.treated.cell, on_svhn.untreated.cell) == (treated, plain)
    assert (on_svhn.is_control, control.is_control, control.published) == (False, True, None)
    assert on_svhn.published == min(
        row.value for row in published() if (row.cell, row.metric) == (DVN, "auroc")
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_rank_correlation_is_spearmans(seed):
    first, noise = np.random.default_rng(seed).integers(0, 9, (2, 50)).astype(float)
    expected = spearmanr(first, first + noise).statistic
    assert rank_correlation(first, first + noise) == pytest.approx(expected)


@pytest.mark.parametrize("auroc", [50, 80, 99.5])
def test_the_needed_drop_gives_the_auroc(auroc):
    random = np.random.default_rng(0)
    skewed = -random.gamma(3, 5, 4000)
    lowered = np.r_[skewed, skewed - drop_needed(skewed, auroc)]
    assert 100 * roc_auc_score(np.arange(8000) < 4000, lowered) == pytest.approx(auroc, abs=0.1)
    gaussian = drop_needed(random.normal(0, 10, 50_000), auroc)
    assert gaussian == pytest.approx(10 * 2**0.5 * norm.ppf(auroc / 100), abs=0.6)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_score_is_correlated_with_roughness_on_the_same_images_alone(sign):
    dvn, control = measurement(DVN, scores=(CLEAN, CLEAN + 30)), DVN._replace(method="roughness")
    found = evidence(dvn, measurement(control, scores=(sign * CLEAN**3, CLEAN)))
    assert found.smoothness.correlation == pytest.approx(-sign)
    assert evidence(dvn, measurement(control, splits={"test": 200})).smoothness is None


@pytest.mark.parametrize("drop", [0.5, 20])
def test_a_wrong_labels_effect_is_taken_on_the_attacked_images(drop):
    assert evidence(attacked(drop)).label_effect.drop == pytest.approx(drop)


def test_the_evidence_comes_from_a_classifier_that_can_test_the_paper():
    weak = [measurement(cell._replace(backbone="resnet34"), **WEAK) for cell in (DVN, CW)]
    found = results(measurement(DVN), *weak)
    assert dvn_evidence(found).classifier == "CIFAR-10, DenseNet-100"
    assert evidence() is None
