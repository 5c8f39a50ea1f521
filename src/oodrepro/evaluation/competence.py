"""The competence gate: whether a result's classifier is good enough to test a paper with.

Each `why_` function gives the reason for `untested`, or an empty string if there is none.
"""

from functools import cache
from math import isfinite

from oodrepro.config.checkpoints import ACCURACY
from oodrepro.core.cells import MISMATCHED_CAPTIONS, Cell
from oodrepro.evaluation.results import Result, Results, Trial
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import method_of
from oodrepro.papers.names import backbone_title, method_title, set_title
from oodrepro.papers.registry import published


@cache
def _printed() -> dict[tuple[str, str, str], float]:
    table = (row for row in published() if row.metric == "test_accuracy")
    lees = {(*subject, PLAIN): accuracy for subject, accuracy in ACCURACY.items()}
    return lees | {(row.in_dist, row.backbone, row.method): row.value for row in table}


def published_accuracy(in_dist: str, backbone: str, network: str = PLAIN) -> float | None:
    """A loss with no printed accuracy of its own is held to the plain classifier's."""
    printed = _printed()
    return printed.get((in_dist, backbone, network), printed.get((in_dist, backbone, PLAIN)))


UNTESTED = "untested"
# How many points a classifier may lie under its published accuracy.
SHORTFALL = 3
CHANCE = 50


def at_chance(result: Result) -> bool:
    """Whether its AUROC is at or below chance, as far as its interval can tell."""
    return result.interval("auroc").low <= CHANCE


def _accuracy_cell(trial: Trial) -> Cell:
    return Cell(*trial.description.cell[:2], "", trial.provenance.classifier.name, "")


def accuracy(trial: Trial, results: Results) -> float | None:
    """Of the trial's very weights: on the test set if that was measured, or else held out."""
    classifier = trial.provenance.classifier
    measured = results.by_cell.get(_accuracy_cell(trial))
    for other in measured.trials if measured else ():
        if other.provenance.classifier.fingerprint == classifier.fingerprint:
            return other.values.get("test_accuracy")
    return classifier.held_out.get("accuracy")


def _why_inaccurate(trial: Trial, results: Results) -> str:
    in_dist, backbone, _, network, _ = cell = _accuracy_cell(trial)
    title = f"the classifier ({set_title(in_dist)}, {backbone_title(backbone)}, "
    title += f"{method_title(cell)}, seed {trial.description.seed})"
    printed, measured = published_accuracy(in_dist, backbone, network), accuracy(trial, results)
    if printed is None:
        return f"{title} has no published accuracy to compare with"
    if measured is None or not isfinite(measured):
        return f"{title} has no measured accuracy"
    # Rounded, so that a gap of exactly the limit is within it.
    if round(printed - measured, 6) > SHORTFALL:
        return (
            f"{title} is {measured:.2f}% accurate, "
            f"more than {SHORTFALL} points under the published {printed:g}%"
        )
    return ""


def _why_uncontrolled(result: Result, results: Results) -> str:
    """No accuracy is published for a captioner, so the control has to vouch for it."""
    control = results.by_cell.get(result.cell._replace(negative=MISMATCHED_CAPTIONS))
    title = f"the control with mismatched captions of {set_title(result.cell.in_dist)}"
    if control is None or [t.weights for t in control.trials] != [t.weights for t in result.trials]:
        return f"{title} was not measured on the same weights"
    if at_chance(control):
        return f"{title} is at chance, with an AUROC of {control.values['auroc']:.1f}"
    return ""


def why_incompetent(result: Result, results: Results) -> str:
    if method_of(result.cell).reads_captions:
        return _why_uncontrolled(result, results)
    # One failed training spoils the mean over the seeds.
    return next(filter(None, (_why_inaccurate(trial, results) for trial in result.trials)), "")
