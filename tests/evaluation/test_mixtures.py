import pytest

from oodrepro.core.cells import Cell
from oodrepro.evaluation.results import results_in
from oodrepro.measurements import Measurement, save_measurement
from oodrepro.report.summary import summary
from synthetic import measurement, render, write

DVN = Cell("cifar10", "resnet34", "bim", "dvn", "none")
MSP = DVN._replace(method="msp")
ON_SVHN = DVN._replace(negative="svhn")
UNRELATED = Cell("svhn", "densenet100", "isun", "msp", "none")


def test_slices_of_one_setting_merge_without_a_word(tmp_path):
    write(tmp_path, [DVN, MSP, ON_SVHN])
    write(tmp_path, [DVN, MSP], seed=1)
    write(tmp_path, [UNRELATED], recipe={"epochs": 2}, splits={"test": 50})
    assert results_in(tmp_path).warnings == []


@pytest.mark.parametrize(
    ("other", "changes", "said"),
    [
        (MSP, {"recipe": {"epochs": 6}}, "cifar10 resnet34 cross_entropy of seed 0 has epochs"),
        (MSP, {"splits": {"test": 50}}, "splits of cifar10 has test null in some cells and 50"),
        (MSP, {"attack": {"steps": 9}}, "attack bim on cifar10 resnet34 has steps"),
        (MSP, {"counts": {"cifar10/test": 5000}}, "test set cifar10 has size"),
        (ON_SVHN, {"settings": {"samples": 5}}, "method dvn on cifar10 resnet34 has samples"),
        (ON_SVHN, {"verifier_recipe": {"width": 0.5}}, "verifier dvn of cifar10 has width"),
        (MSP._replace(method="dirichlet"), {"recipe": {"epochs": 6}}, "recipe of cifar10 resnet34"),
        (
            DVN._replace(method="dvn_no_disentanglement"),
            {"verifier_recipe": {"epochs": 1}},
            "recipe of DVN on cifar10 has epochs",
        ),
    ],
)
def test_each_difference_is_named_on_the_cells_that_it_concerns(tmp_path, other, changes, said):
    write(tmp_path, [DVN, UNRELATED], settings={"samples": 100})
    write(tmp_path, [other], **changes)
    results = results_in(tmp_path)
    assert any(said in warning for warning in results.warnings)
    marked = [bool(results.by_cell[cell].mixtures) for cell in (DVN, other, UNRELATED)]
    assert marked == [True, True, False]


def test_a_second_training_shows_in_the_terminal_the_tables_and_the_listings(tmp_path):
    write(tmp_path, [DVN])
    made = measurement(MSP)
    provenance = made.description.provenance
    again = provenance.classifier.model_copy(update={"fingerprint": "again"})
    changed = {"provenance": provenance.model_copy(update={"classifier": again})}
    description = made.description.model_copy(update=changed)
    save_measurement(tmp_path, Measurement(description, made.detection))
    render(tmp_path, "dvn_table3")
    render(tmp_path)
    assert "Warning: Cells made in different ways" in summary(tmp_path)
    for name in ("tables/dvn_table3.md", "tables/dvn_table3.tex"):
        assert "unlike cells" in (tmp_path / name).read_text()
    for name in ("metrics.csv", "comparison.csv"):
        assert "in some cells and again in others" in (tmp_path / name).read_text()
