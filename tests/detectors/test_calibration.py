"""The accept rule, against counting and simulation."""

import numpy as np
import pytest

from oodrepro.guard.references import References, references_needed


def references(scores, labels=None, by_class="never", keep=0.95):
    return References(
        keep, scores, np.zeros(len(scores), int) if labels is None else labels, by_class
    )


def accepted(held, scores, labels=None):
    return held.accepts(
        held.p_values(scores, np.zeros(len(scores), int) if labels is None else labels)
    )


@pytest.mark.parametrize("keep", [0.3, 0.5, 0.9, 0.95, 0.97, 0.99, 0.995, 0.999])
def test_the_references_needed_are_the_fewest_that_can_reject(keep):
    def accepts_the_lowest(count):
        return accepted(references(np.ones(count), keep=keep), np.zeros(1))[0]

    assert not accepts_the_lowest(references_needed(keep))
    assert accepts_the_lowest(references_needed(keep) - 1)


@pytest.mark.parametrize("by_class", ["never", "where possible", "always"])
def test_a_score_that_is_not_finite_is_never_accepted(by_class):
    held, scores = (
        references(np.arange(99.0), None, by_class),
        np.array([np.nan, np.inf, -np.inf, 98]),
    )
    assert held.p_values(scores, np.zeros(4, int)).tolist() == [0, 0, 0, 1]
    assert accepted(held, scores).tolist() == [False, False, False, True]


@pytest.mark.parametrize(("count", "share"), [(12, 12 / 13), (19, 0.95), (30, 30 / 31), (99, 0.95)])
def test_a_rare_hard_class_keeps_its_share_only_under_references_of_its_own(count, share):
    normal, labels, rates = np.random.default_rng(0).normal, np.repeat([0, 1], [5000, count]), []
    for _ in range(200):
        scores, new = normal(-3 * labels), (normal(-3, size=100), np.ones(100, int))
        both = (references(scores, labels, rule) for rule in ("never", "where possible"))
        rates.append([accepted(held, *new).mean() for held in both])
    assert np.mean(rates, 0)[0] < 0.3
    assert np.mean(rates, 0)[1] == pytest.approx(share, abs=0.012)
    assert not accepted(references(scores, labels, "where possible"), np.array([-99]), labels[-1:])


@pytest.mark.parametrize("counts", [[59], [25, 40, 100]])
def test_the_stated_range_holds_nine_in_ten_calibrations(counts):
    labels, draw = np.repeat(range(len(counts)), counts), np.random.default_rng(0).random
    fresh = np.tile(np.linspace(0, 1, 200), len(labels)), labels.repeat(200)
    each = [references(draw(len(labels)), labels, "where possible") for _ in range(500)]
    shares = [accepted(held, *fresh).mean() for held in each]
    assert each[0].accepted_range() == pytest.approx(np.quantile(shares, [0.05, 0.95]), abs=0.01)
