"""Whether the benchmark gets known results back: those of Lee et al., on their own classifiers."""

from typing import NamedTuple

from oodrepro.core.cells import Cell
from oodrepro.evaluation.against_lee import against_lee
from oodrepro.evaluation.comparison import REPRODUCED, Comparison, verdict
from oodrepro.evaluation.deviations import GUESSED, STAND_IN
from oodrepro.evaluation.results import Results
from oodrepro.papers.dvn.doubts import original_value
from oodrepro.papers.lee import QUANTITY_TITLES
from oodrepro.papers.names import method_title
from oodrepro.papers.paper import BASELINE

# No percentage, so the tolerance does not apply.
_SIZE = "mean_linf_normalised"


class Check(NamedTuple):
    classifier: tuple[str, str]
    title: str
    negative: str
    published: float
    measured: float
    # Whether it is within the tolerance, if one applies.
    agrees: bool | None
    # Of a detector that is tuned.
    cell: Cell | None = None
    is_inferred: bool = False


def checks(results: Results, comparisons: list[Comparison]) -> list[Check]:
    def agrees(published: float, measured: float) -> bool:
        return verdict("", published, measured, results.run.tolerance) == REPRODUCED

    found = [
        Check(
            row.classifier,
            QUANTITY_TITLES[row.quantity],
            *row[2:],
            None if row.quantity == _SIZE else agrees(*row[3:]),
        )
        for row in against_lee(results)
    ]
    for row in comparisons:
        result, number = row.result, row.published
        copied = (number.paper, row.role, number.metric) == ("dvn", BASELINE, "auroc")
        same_sets = all(deviation.kind != STAND_IN for deviation in row.deviations)
        if result and copied and same_sets and result.trials[0].provenance.classifier.is_released:
            cell, values = result.cell, (original_value(number), result.values["auroc"])
            title = f"AUROC of {method_title(cell)}"
            is_inferred = any(deviation.kind == GUESSED for deviation in row.deviations)
            found.append(
                Check(cell[:2], title, cell.negative, *values, agrees(*values), cell, is_inferred)
            )
    return sorted(found, key=lambda check: check.classifier)
