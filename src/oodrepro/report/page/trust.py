"""Whether the benchmark gets known results back: those of Lee et al., on their own classifiers."""

from typing import NamedTuple

from oodrepro.core.cells import Cell
from oodrepro.evaluation.against_lee import against_lee
from oodrepro.evaluation.comparison import REPRODUCED, Comparison, verdict
from oodrepro.evaluation.deviations import STAND_IN
from oodrepro.evaluation.results import Results
from oodrepro.papers.dvn.doubts import original_value
from oodrepro.papers.lee import QUANTITY_TITLES
from oodrepro.papers.names import method_title
from oodrepro.papers.paper import BASELINE
from oodrepro.report.page.wording import Statement, Tone, counted, listed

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
    # Its row among the verdicts, which holds it against DVN's copy of the number.
    row: Comparison | None = None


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
            found.append(Check(cell[:2], title, cell.negative, *values, agrees(*values), cell, row))
    return sorted(found, key=lambda check: check.classifier)


def trust(found: list[Check], tolerance: float) -> Statement:
    # Scores that are printed twice count once, as in the verdicts.
    judged = [c for c in found if c.agrees is not None and (not c.row or c.row.counted)]
    if not judged:
        return Statement(
            "Not checked here",
            "The check, which the preset reference makes, is to get the results of Lee et al. "
            "(2018) back from the classifiers that they released.",
        )
    misses = [check for check in judged if not check.agrees]
    headline: tuple[str, Tone] = ("It matches known results", "good")
    if 2 * len(misses) >= len(judged):
        headline = "It often misses known results", "bad"
    elif misses:
        headline = "It matches most known results", "mixed"
    aurocs, others = [c for c in judged if c.row], [c for c in judged if not c.row]
    reproduced = sum(check.row.verdict == REPRODUCED for check in aurocs if check.row)
    shares = [f"{reproduced} of {counted(len(aurocs), 'baseline AUROC')}"] * bool(aurocs)
    if others:
        shares.append(
            f"{sum(bool(c.agrees) for c in others)} of {counted(len(others), 'other value')}"
        )
    text = (
        f"On the classifiers released by Lee et al. (2018), it gets {listed(shares)} to within "
        f"{tolerance:g} points."
    )
    if (miscopied := sum(bool(check.agrees) for check in aurocs) - reproduced) > 0:
        text += f" DVN miscopies {miscopied} more, which match."
    tuned = sum(bool(check.cell and check.cell.tuned_on() == "fgsm") for check in misses)
    if tuned:
        share = "The" if tuned == len(misses) else f"{tuned} of the {len(misses)}"
        text += f" {share} misses are of baselines tuned on FGSM."
    gap = max(abs(check.measured - check.published) for check in judged)
    text += f" The largest gap is {gap:.1f} points."
    return Statement(headline[0], text, headline[1], (("Every check", "#calibration"),))
