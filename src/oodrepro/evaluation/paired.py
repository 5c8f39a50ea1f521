"""The difference between two results, with an interval that is paired wherever it can be."""

from collections.abc import Iterator
from itertools import combinations, groupby
from typing import Any

import numpy as np

from oodrepro.core.cells import CAPTIONER, MISTAKES, cap_of, is_adaptive
from oodrepro.evaluation.bootstrap import Interval, interval
from oodrepro.evaluation.results import Result, Results, Trial


def images_of(trial: Trial) -> tuple[Any, ...]:
    """Whatever decides which images were scored, and in which order."""
    description = trial.description
    made, negative = description.provenance, description.cell.negative
    return (
        # The seed picks the fold of captions. Attacks and mistakes are told apart below.
        description.seed if description.cell.backbone == CAPTIONER else None,
        made.data,
        made.splits["validation"],
        made.splits["test"],
        made.settings.get(cap_of(negative)),
        made.attack.fingerprint if made.attack else None,
        made.classifier.fingerprint if negative == MISTAKES else None,
        description.cell if is_adaptive(negative) or trial.scores is None else negative,
    )


def share_images(first: Result, second: Result) -> bool:
    ours, theirs = (list(map(images_of, side.trials)) for side in (first, second))
    # A side that no seed changes has one trial.
    if len(ours) == 1 or len(theirs) == 1:
        ours, theirs = ours * len(theirs), theirs * len(ours)
    return first.cell.negative == second.cell.negative and ours == theirs


def difference(first: Result, second: Result, metric: str) -> Interval:
    """`first` minus `second`."""
    ours, theirs = first.replicates(metric), second.replicates(metric)
    if not share_images(first, second):
        # Resamples are independent of one another, so a shift undoes the pairing.
        theirs = np.roll(theirs, 1)
    return interval(first.values[metric] - second.values[metric], ours - theirs, least=-100)


def pairs_on_the_same_images(results: Results) -> Iterator[tuple[Result, Result]]:
    for _, group in groupby(results.by_cell.values(), lambda result: result.cell[:3]):
        yield from (pair for pair in combinations(group, 2) if share_images(*pair))
