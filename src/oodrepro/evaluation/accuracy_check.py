"""Whether a result's classifier or captioner is good enough to test a paper with."""

from functools import cache
from math import isfinite, sqrt

from oodrepro.config.checkpoints import ACCURACY
from oodrepro.core.cells import Cell
from oodrepro.evaluation.results import Result, Trial
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import method_of
from oodrepro.papers.names import backbone_title, method_title, set_title
from oodrepro.papers.registry import published

UNTESTED = "untested"
# How many points a classifier may lie under its published accuracy.
SHORTFALL = 3
CHANCE = 50


@cache
def _printed() -> dict[tuple[str, str, str], float]:
    table = (row for row in published() if row.metric == "test_accuracy")
    lees = {(*subject, PLAIN): accuracy for subject, accuracy in ACCURACY.items()}
    return lees | {(row.in_dist, row.backbone, row.method): row.value for row in table}


def published_accuracy(in_dist: str, backbone: str, network: str = PLAIN) -> float | None:
    """A loss with no printed accuracy of its own is held to the plain classifier's."""
    printed = _printed()
    return printed.get((in_dist, backbone, network), printed.get((in_dist, backbone, PLAIN)))


def _why_inaccurate(trial: Trial) -> str:
    (in_dist, backbone, *_), network = trial.description.cell, trial.provenance.classifier.name
    loss = method_title(Cell(in_dist, backbone, "", network, ""))
    title = f"the classifier ({set_title(in_dist)}, {backbone_title(backbone)}, "
    title += f"{loss}, seed {trial.description.seed})"
    printed, measured = published_accuracy(in_dist, backbone, network), trial.accuracy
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


def _why_blind(trial: Trial) -> str:
    """No accuracy is published for a captioner, so it must show that it looks at the image."""
    made = trial.provenance
    title = f"the captioner of {set_title(made.classifier.data.name)}"
    if (share := made.classifier.held_out.get("own_image_preferred")) is None:
        return f"{title} was not checked on held-out images"
    two_standard_errors = 2 * CHANCE / sqrt(made.splits["held_out"])
    if share <= CHANCE + two_standard_errors:
        return f"{title} matches {share:.1f}% of captions to their image, no better than chance"
    return ""


def why_untested(result: Result) -> str:
    """Empty if its networks can test a paper. One failed training spoils the mean of the seeds."""
    why = _why_blind if method_of(result.cell).reads_captions else _why_inaccurate
    return next(filter(None, map(why, result.trials)), "")
