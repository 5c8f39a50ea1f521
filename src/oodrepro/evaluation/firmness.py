"""Whether a verdict is firm, or indicative: one that a departure of ours could explain.

Most deviations always could. Two kinds could only where the numbers leave room for them:
fewer test images, and our reading of a recipe that the paper does not give.
"""

from collections.abc import Callable, Iterable

from oodrepro.evaluation.bootstrap import Interval
from oodrepro.evaluation.deviations import OPEN_RECIPE, Deviation
from oodrepro.evaluation.results import Result, Results
from oodrepro.methods.networks import LENGTHS, NETWORKS
from oodrepro.papers.dvn.figures import LENGTHS_FIGURE


def epochs_of(result: Result) -> int:
    verifier = result.trials[0].provenance.verifier
    return int(verifier.recipe["epochs"]) if verifier else 0


def drift(result: Result, metric: str, results: Results) -> float | None:
    """The most that the length of training moves this metric against any negatives.

    None unless the same kind of network was trained eight times as long, and had settled by then:
    its last doubling moved no AUROC by more than the tolerance.
    """
    verifier, figure = result.trials[0].provenance.verifier, LENGTHS_FIGURE
    if not verifier or NETWORKS[verifier.name].objective != NETWORKS["dvn"].objective:
        return None
    ranges = []
    for negative in figure.negatives:
        found = [results.answer(figure.cell(negative, method)) for method in figure.methods]
        series = [each for each in found if each]
        if len(series) < len(found) or epochs_of(series[-1]) < LENGTHS[-1] * epochs_of(result):
            return None
        if abs(series[-1].values["auroc"] - series[-2].values["auroc"]) > results.run.tolerance:
            return None
        values = [each.values[metric] for each in series]
        ranges.append(max(values) - min(values))
    return max(ranges)


def weighed(
    sides: Iterable[Result],
    metric: str,
    figure: Interval,
    outcome: Callable[[float], str],
    results: Results,
) -> tuple[Deviation, ...]:
    """The deviations behind a figure, each material if it could change the figure's `outcome`."""

    def is_open(margin: float) -> bool:
        return outcome(figure.low - margin) != outcome(figure.high + margin)

    sides = list(sides)
    read = [side for side in sides if any(d.kind == OPEN_RECIPE for d in side.deviations)]
    drifts = [drift(side, metric, results) for side in read]
    unsettled = None in drifts or is_open(sum(filter(None, drifts)))
    return tuple(
        found._replace(material=True)
        if (found.is_sampling and is_open(0)) or (found.kind == OPEN_RECIPE and unsettled)
        else found
        for side in sides
        for found in side.deviations
    )
