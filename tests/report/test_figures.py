from itertools import pairwise

import numpy as np
import pytest
from matplotlib.text import Text

from oodrepro.evaluation.evidence import merged
from oodrepro.evaluation.results import Results, gather
from oodrepro.evaluation.run import Run
from oodrepro.papers.registry import ARTEFACTS, FIGURES
from oodrepro.report.figures import agreement
from oodrepro.report.figures.draw import compose
from synthetic import as_toys, measurement, render, write

every_figure = pytest.mark.parametrize("name", [figure.name for figure in FIGURES])


def composed(name, cells, *, toy=False, narrow=False, **changes):
    measurements = [measurement(cell, **changes) for cell in cells]
    results = Results(Run(preset="test", toy_data=toy), gather(measurements))
    return compose(ARTEFACTS[name], results, narrow=narrow)


def words(page):
    return " ".join(" ".join(text.get_text() for text in page.findobj(Text)).split())


@every_figure
def test_an_empty_figure_says_so(name):
    assert "not run" in words(composed(name, []))


@every_figure
def test_a_toy_figure_is_full_and_named_after_the_toys(name):
    page = composed(name, as_toys(ARTEFACTS[name].cells), toy=True)
    text = words(page)
    assert all(axes.has_data() for axes in page.axes)
    assert "Toy results" in text
    assert "Digits" in text
    assert "not run" not in text.lower()


@every_figure
def test_a_partial_figure_declares_its_gaps_and_its_partial_set(name):
    figure = ARTEFACTS[name]
    text = words(composed(name, figure.cells[:1], counts={f"{figure.in_dist}/train": 5000}))
    assert "Not run: " in text
    assert "[a] Partial set: 5,000" in text
    assert text.count("[a") > 1


@every_figure
def test_a_phones_figure_is_one_column_of_the_same_panels(name):
    wide, narrow = (composed(name, ARTEFACTS[name].cells[:1], narrow=n) for n in (False, True))
    assert [axes.get_title() for axes in narrow.axes] == [axes.get_title() for axes in wide.axes]
    assert {axes.get_gridspec().ncols for axes in narrow.axes} == {1}


def test_figure_3_draws_the_accepted_shares_and_the_threshold():
    cell = ARTEFACTS["dvn_figure3"].cells[0]._replace(negative="tinyimagenet_rebuilt")
    page = composed("dvn_figure3", [cell], scores=(range(101), [-np.inf, -5, 10, 20]))
    tpr, fpr, threshold = page.axes[0].lines
    assert threshold.get_xdata()[0] == 5
    assert np.interp(5, *tpr.get_data()) == pytest.approx(95, abs=1)
    assert np.interp(5, *fpr.get_data()) == 50
    assert "[a] Stand-in set" in words(page)


def test_figure_3_keeps_its_labels_apart_on_a_phone():
    scores = np.linspace(-2900, -2840, 50), np.linspace(-2990, -2860, 50)
    page = composed("dvn_figure3", ARTEFACTS["dvn_figure3"].cells[:1], narrow=True, scores=scores)
    page.draw_without_rendering()
    places = [label.get_window_extent() for label in page.axes[0].get_xticklabels()]
    assert all(left.x1 + 5 < right.x0 for left, right in pairwise(places))


def test_of_merged_results_a_figure_takes_one_preset_and_the_agreement_all():
    first, second, *_ = ARTEFACTS["dvn_figure3"].cells
    odin = first._replace(method="odin", validation="ood")
    runs = {
        "both": [measurement(first), measurement(second)],
        "one": [measurement(c, scores=(range(1, 900), [0] * 900)) for c in (first, odin)],
    }
    results = merged(Results(Run(preset=n, toy_data=False), gather(m, n)) for n, m in runs.items())
    assert "(preset both)" in words(compose(ARTEFACTS["dvn_figure3"], results))
    lines = agreement.compose(results).axes[0].lines
    hollow = {line.get_marker() for line in lines if line.get_markerfacecolor() == "none"}
    assert hollow == {"D", "o"}
    assert any(100 in line.get_ydata() for line in lines if line.get_marker() == "D")


def test_the_area_under_the_drawn_roc_is_the_auroc():
    page = composed("dvn_figure4", ARTEFACTS["dvn_figure4"].cells, scores=([1, 3], [0, 2]))
    fpr, tpr = page.axes[0].lines[0].get_data()
    assert np.trapezoid(tpr, fpr) / 100 == 75


def test_heavy_tailed_confidences_get_a_logarithmic_axis():
    scores = np.arange(100), -np.geomspace(1, 1e12, 20)
    page = composed("dirichlet_figure4", ARTEFACTS["dirichlet_figure4"].cells, scores=scores)
    assert [axes.get_xscale() for axes in page.axes] == ["linear"] * 2 + ["symlog"] * 2


def test_files_are_small_and_the_same_every_time(tmp_path):
    figure = ARTEFACTS["dvn_figure3"]
    write(tmp_path, figure.cells)

    def contents():
        render(tmp_path, figure.name)
        return [(tmp_path / path).read_bytes() for path in figure.files]

    png, pdf = contents()
    assert contents() == [png, pdf]
    assert (png[1:4], pdf[1:4]) == (b"PNG", b"PDF")
    assert b"CreationDate" not in pdf
    assert len(png) + len(pdf) < 200_000
