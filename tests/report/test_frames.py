"""`oodrepro.load_results`."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import oodrepro
from oodrepro.core.cells import Cell
from synthetic import render, write

DVN = Cell("cifar10", "resnet34", "svhn", "dvn", "none")
ACCURACY = Cell("cifar10", "resnet34", "", "cross_entropy", "")
# A formula, a missing value and a number to whatever reads a CSV file.
USERS_NAMES = ["007", "=1+1", "NA"]
EVALUATION = Path(__file__).parents[1] / "past/format1/evaluation"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    cells = [DVN, ACCURACY, *(DVN._replace(negative=name) for name in USERS_NAMES)]
    return write(tmp_path_factory.mktemp("results"), cells, accuracy=93.123456)


@pytest.fixture(scope="module")
def frames(root):
    """Before anything is rendered."""
    return oodrepro.load_results(str(root))


def test_each_frame_holds_what_its_file_holds(root, frames):
    render(root)
    for name, frame in frames._asdict().items():
        file = pd.read_csv(root / f"{name}.csv", dtype=str, keep_default_na=False)
        assert list(frame) == list(file)
        for column, values in frame.items():
            written = file[column]
            if values.dtype.kind in "if":
                numbers = values.to_numpy(float, na_value=float("nan"))
                expected = pd.to_numeric(written).to_numpy()
                assert numbers == pytest.approx(expected, abs=1e-4, nan_ok=True)
            elif values.dtype.kind == "b":
                assert list(values) == list(written == "true")
            else:
                assert list(values) == list(written.str.removeprefix("'"))
    assert ",'=1+1," in (root / "metrics.csv").read_text()


def test_columns_have_real_types_even_if_all_their_values_are_missing(frames):
    metrics, comparison, claims = frames
    assert (metrics.seed_sd.dtype, metrics.positives.dtype) == ("float64", "Int64")
    assert metrics.seed_sd.isna().all()
    assert list(metrics.positives.isna()) == list(metrics.negative == "")
    assert metrics.query("metric == 'test_accuracy'").value.item() == 93.123456
    assert set(metrics.negative) == {"", "svhn", *USERS_NAMES}
    assert list(comparison.measured.isna()) == list(comparison.verdict == "not run")
    assert (comparison.counted.dtype, claims.indicative.dtype, claims.won.dtype) == (
        bool,
        bool,
        int,
    )


def test_an_evaluation_has_metrics_and_nothing_about_the_papers(frames):
    metrics, comparison, claims = oodrepro.load_results(EVALUATION)
    assert list(metrics.value.round(4)) == pytest.approx(
        list(pd.read_csv(EVALUATION / "metrics.csv").value), abs=1e-4
    )
    for empty, full in ((comparison, frames.comparison), (claims, frames.claims)):
        assert empty.empty
        assert empty.dtypes.equals(full.dtypes)


@pytest.mark.parametrize("name", [".", "gone", "metrics.csv"])
def test_a_folder_without_measurements_is_refused(tmp_path, name):
    (tmp_path / "metrics.csv").touch()
    with pytest.raises(oodrepro.UserError, match="holds no measurements"):
        oodrepro.load_results(tmp_path / name)


def test_a_table_needs_no_pandas_and_the_frames_no_torch(root):
    script = """
import pathlib, sys, oodrepro, oodrepro.report.render, oodrepro.report.summary
root, table = pathlib.Path(sys.argv[1]), oodrepro.papers.registry.ARTEFACTS["dvn_table5"]
oodrepro.report.render.render_artefact(root, table, oodrepro.evaluation.results.results_in(root))
print("pandas" in sys.modules)
oodrepro.load_results(sys.argv[1])
print("torch" in sys.modules, "matplotlib" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, root], text=True)
    assert output.split() == ["False"] * 3
