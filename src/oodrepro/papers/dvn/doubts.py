"""The printed numbers that are themselves in doubt."""

from oodrepro.core.cells import Cell
from oodrepro.papers.published import Published

ODIN_BACKBONE_NOTE = (
    "the paper's caption says that ODIN uses a WideResNet-40-4, but we use the network of each row"
)

_SWAPPED = "DVN swaps DeepFool and CW, and gives an AUROC of"
_SUF = Cell("cifar10", "densenet100", "", "mahalanobis", "adversarial")
_ODIN = Cell("cifar10", "resnet34", "tinyimagenet_resize", "odin", "adversarial")
# Where DVN departs from the tables of Lee et al. (2018) that it copies: how, and what they print.
_MISCOPIED = {
    (_SUF._replace(negative="deepfool"), "auroc"): (_SWAPPED, 83.42),
    (_SUF._replace(negative="cw"), "auroc"): (_SWAPPED, 87.95),
    (_ODIN, "tnr_at_tpr95"): ("DVN gives a TNR of", 69.6),
}


def miscopy(number: Published) -> str:
    slip = _MISCOPIED.get((number.cell, number.metric))
    return f"{slip[0]} {number.value:g} where Lee et al. give {slip[1]:g}" if slip else ""


def original_value(number: Published) -> float:
    """What Lee et al. give for a number that DVN copies from them."""
    return _MISCOPIED.get((number.cell, number.metric), ("", number.value))[1]


def doubt(number: Published) -> str:
    return ODIN_BACKBONE_NOTE if (number.table, number.method) == ("2", "odin") else ""


def caveat(number: Published) -> str:
    """Table 4 exists to show a difference of 0.3 points."""
    return "the table's effect is smaller than the tolerance" if number.table == "4" else ""
