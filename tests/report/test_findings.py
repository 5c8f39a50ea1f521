"""What the report says was found."""

import re

import numpy as np
import pytest
from scipy.stats import norm, spearmanr
from sklearn.metrics import roc_auc_score

from oodrepro.core.cells import Cell
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.report.dvn_evidence import drop_needed, dvn_evidence, rank_correlation
from oodrepro.report.page.index import index_page
from oodrepro.report.page.overview import overview_of
from oodrepro.report.render import render_all
from synthetic import as_toys, measurement

DVN = Cell("cifar10", "densenet100", "svhn", "dvn", "none")
CW = DVN._replace(negative="cw")
PERFECT, REVERSED = (range(50, 100), range(50)), (range(50), range(50, 100))
WEAK = {"record": {"held_out": {"accuracy": 50}}}
RELEASED = {"record": {"options": {"checkpoint": "densenet_cifar10.pth"}}}
CLEAN = np.random.default_rng(0).normal(0, 10, 200)


def results(*measurements, toy=False, preset="test"):
    return Results(Run(preset=preset, toy_data=toy), gather(list(measurements)))


def opening(*measurements, **run):
    return overview_of(results(*measurements, **run)).opening


def evidence(*measurements):
    found = results(*measurements)
    return dvn_evidence(found, compare(found))


def attacked(drop):
    """The first 90 correctly classified images, each with a lower score."""
    originals = CLEAN[np.arange(200) % 10 != 9][:90]
    return measurement(CW, scores=(CLEAN, originals - drop))


@pytest.mark.parametrize(
    ("on_svhn", "on_cw", "headline", "reached", "claims"),
    [
        (REVERSED, REVERSED, "Does not hold", 0, "2 are contradicted"),
        (PERFECT, REVERSED, "Holds in part", 1, "1 is supported, 1 is contradicted"),
        (PERFECT, PERFECT, "Holds", 2, "2 are supported"),
    ],
)
def test_a_papers_sentence_follows_its_measurements(on_svhn, on_cw, headline, reached, claims):
    dvn, dirichlet = opening(
        measurement(DVN, scores=on_svhn), measurement(CW, scores=on_cw)
    ).answers
    assert dvn.statement.headline == f"{headline} where tested"
    assert f"reaches {reached} of 2 published AUROCs" in dvn.statement.text
    assert claims in dvn.statement.text
    assert dirichlet.statement.text.startswith("This run has not measured how well Dirichlet")


def test_weak_networks_and_toys_test_no_paper():
    weak = opening(measurement(DVN, scores=PERFECT, **WEAK)).answers[0].statement
    toy = opening(*map(measurement, as_toys([DVN])), toy=True).answers[0].statement
    assert weak.headline == toy.headline == "Not tested"
    assert "too weak" in weak.text
    assert "toy images" in toy.text


def test_a_supported_claim_about_the_classifier_does_not_make_the_paper_hold():
    plain = Cell("cifar10", "densenet100", "", "cross_entropy", "")
    stepped = measurement(plain._replace(method="odin_mahalanobis"), accuracy=90)
    statement = opening(measurement(plain, accuracy=95), stepped).answers[0].statement
    assert statement.headline == "Not tested"
    assert "1 is supported" in statement.text


def test_trust_counts_what_the_released_classifiers_give_back():
    odin, mahalanobis = (DVN._replace(method=m, validation="ood") for m in ("odin", "mahalanobis"))
    close = measurement(mahalanobis, scores=PERFECT, **RELEASED)
    stand_in = measurement(odin._replace(negative="tinyimagenet_rebuilt"), **RELEASED)
    assert opening(measurement(mahalanobis)).trust.headline == "Not checked here"
    trust = opening(close, stand_in).trust
    assert trust.headline == "It matches known results"
    assert "1 of 1 baseline AUROC to" in trust.text
    trust = opening(close, measurement(odin, scores=REVERSED, **RELEASED)).trust
    assert trust.headline == "It often misses known results"
    assert trust.text.endswith("The largest gap is 95.5 points.")


def test_trust_takes_lees_own_value_where_dvn_miscopies_it():
    cell = CW._replace(method="mahalanobis", validation="adversarial")
    checks = overview_of(results(measurement(cell, **RELEASED))).checks
    assert [check.published for check in checks if check.cell] == [87.95]


def test_the_index_puts_the_best_evidence_first():
    openings = {
        "demo": opening(*map(measurement, as_toys([DVN])), toy=True),
        "evaluation": opening(preset="own"),
        "quick": opening(measurement(DVN, **WEAK), measurement(CW, **WEAK)),
        "<b> #1": opening(measurement(CW)),
    }
    page = index_page(openings)
    assert re.findall('<h3><a href="(.*?)/report.html', page) == [
        *("%3Cb%3E%20%231", "quick", "demo", "evaluation")
    ]
    assert "<b> #1" not in page
    assert 'href="%3Cb%3E%20%231/report.html#claims-dvn"' in page
    assert "it measures 6 and tests 0." in page


def test_the_index_takes_a_firm_answer_over_one_that_rests_on_more_numbers():
    isun = Cell("cifar10", "vgg13", "isun", "dirichlet", "none")
    narrow = {"scores": REVERSED, "recipe": {"width": 0.5}}
    openings = {
        "reference": opening(measurement(DVN), measurement(CW), measurement(isun, **narrow)),
        "paper": opening(measurement(isun, scores=PERFECT)),
    }
    cards = re.findall(
        r"<strong>(.*?)</strong>.*From the preset <a .*>(.*)</a>", index_page(openings)
    )
    assert [preset for _, preset in cards] == ["reference", "paper"]
    assert cards[1][0] == "Holds where tested."


def test_dvns_figure_goes_when_dvn_is_not_measured(tmp_path):
    figure = tmp_path / "figures/why_dvn.png"
    render_all(tmp_path, results(measurement(DVN)))
    assert figure.exists()
    files = render_all(tmp_path, results(measurement(DVN._replace(method="msp"))))
    assert not figure.exists()
    assert all((tmp_path / file).exists() for file in files)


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
    assert dvn_evidence(found, compare(found)).classifier == "CIFAR-10, DenseNet-100"
    assert dvn_evidence(results(), []) is None
