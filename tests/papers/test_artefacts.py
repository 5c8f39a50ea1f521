import subprocess
import sys

import pytest

from oodrepro.core.cells import CAPTIONER, MISMATCHED_CAPTIONS, Cell
from oodrepro.methods.cells import measured_cell
from oodrepro.papers.registry import ARTEFACTS, EXTRA_TABLES, published
from oodrepro.papers.table import Number, Table

OF_THE_PAPERS = {
    name: each
    for name, each in ARTEFACTS.items()
    if not name.startswith("verifier_") and name not in EXTRA_TABLES
}
TABLES = {name: table for name, table in OF_THE_PAPERS.items() if isinstance(table, Table)}


def test_every_table_and_figure_has_a_name():
    numbers = {
        "dvn_table": range(2, 9),
        "dvn_figure": (3, 4),
        "dirichlet_table": range(1, 5),
        "dirichlet_figure": range(4, 9),
    }
    assert set(OF_THE_PAPERS) == {f"{kind}{n}" for kind, each in numbers.items() for n in each}


def test_our_own_method_appears_only_in_tables_that_say_so():
    for name, artefact in ARTEFACTS.items():
        ours = any(
            cell.method.startswith(("feature_verifier", "pretrained")) for cell in artefact.cells
        )
        assert ours == artefact.caption.startswith("Ours")
        assert artefact.caption.startswith(("Ours", "Not in")) == (name not in OF_THE_PAPERS)


def test_the_published_rows_are_distinct():
    assert len({row[:-1] for row in published()}) == len(published()) == 866


@pytest.mark.parametrize("name", TABLES)
def test_a_table_holds_the_printed_numbers_and_only_declared_additions(name):
    table = TABLES[name]
    held = [
        (entry.cell, entry.metric)
        for row in table.rows
        for entry in row
        if isinstance(entry, Number)
        if entry.cell.method != "dirichlet_released" and entry.cell.negative != MISMATCHED_CAPTIONS
    ]
    printed = [(row.cell, row.metric) for row in published() if row.artefact == name]
    assert sorted(held) == sorted(printed)
    assert {len(row) for row in table.rows} == {len(table.columns)}


@pytest.mark.parametrize(
    ("method", "printed", "measured"),
    [
        ("odin", "", "ood"),
        ("odin", "adversarial", "adversarial"),
        ("mahalanobis", "ood", "ood"),
        ("lid", "adversarial", "adversarial"),
        ("dvn", "ood", "none"),
        ("dvn_glow", "adversarial", "none"),
        ("msp", "", "none"),
    ],
)
def test_only_tuned_methods_have_a_validation(method, printed, measured):
    assert measured_cell("cifar10", "resnet34", "svhn", method, printed).validation == measured


def test_dvn_has_the_error_of_the_plain_classifier():
    assert measured_cell("cifar10", "densenet100", "", "dvn").method == "cross_entropy"


def test_the_additions_are_there():
    control = Cell("cub200", CAPTIONER, MISMATCHED_CAPTIONS, "dvn", "none")
    assert control in ARTEFACTS["dvn_table8"].cells
    for number in range(1, 5):
        cells = ARTEFACTS[f"dirichlet_table{number}"].cells
        released = {
            c._replace(method="dirichlet_released") for c in cells if c.method == "dirichlet"
        }
        assert released <= set(cells)


def test_the_workflow_can_import_the_artefacts_cheaply():
    script = "import sys, oodrepro.papers.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"torch", "pandas", "matplotlib", "sklearn"} & set(modules)
