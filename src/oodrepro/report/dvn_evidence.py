"""What the stored scores say about DVN's score, on the classifier that can say most."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np
import pandas as pd

from oodrepro.config import lee
from oodrepro.core.cells import ATTACKS, CAPTIONER, is_image_set
from oodrepro.core.provenance import NetworkRecord
from oodrepro.evaluation.accuracy_check import why_untested
from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.paired import same_images
from oodrepro.evaluation.results import Result, Results
from oodrepro.measurements import Scores
from oodrepro.methods.records import family
from oodrepro.papers.names import backbone_title, set_title

_DVN, _ROUGHNESS = "dvn", "roughness"
_QUANTILES = np.linspace(0, 1, 1001)[1::2]


def scores_of(result: Result) -> tuple[Scores, Scores]:
    """The positives and negatives of the lowest seed."""
    scores = result.trials[0].scores
    assert scores is not None, "an accuracy has no scores"
    return scores


def rank_correlation(first: Scores, second: Scores) -> float:
    """Spearman's. NaN if either is constant."""
    return float(pd.DataFrame({0: first, 1: second}).corr("spearman").to_numpy()[0, 1])


def drop_needed(scores: Scores, auroc: float) -> float:
    """How far all of these scores would have to fall to be told from themselves at this AUROC."""
    grid = np.quantile(scores, _QUANTILES)
    return float(np.quantile(grid[:, None] - grid, auroc / 100))


class Versus(NamedTuple):
    """DVN against one set of negatives."""

    result: Result
    # The lowest AUROC that the paper gives for it, if any.
    comparison: Comparison | None
    roughness: Result | None
    # DVN's other readings and variants.
    others: list[Result]

    @property
    def title(self) -> str:
        return set_title(self.result.cell.negative)

    @property
    def published(self) -> float | None:
        return self.comparison.published.value if self.comparison else None


class LabelEffect(NamedTuple):
    """An attack leaves an image nearly as it was, and gives it a wrong label."""

    attack: Versus
    originals: Scores
    attacked: Scores

    @property
    def drop(self) -> float:
        return float(self.originals.mean() - self.attacked.mean())

    @property
    def spread(self) -> float:
        return float(self.originals.std())

    @property
    def needed(self) -> float | None:
        published = self.attack.published
        return None if published is None else drop_needed(self.originals, published)


class Smoothness(NamedTuple):
    versus: Versus
    control: Result
    # Between DVN's score and roughness, on the clean test images.
    correlation: float


@dataclass(frozen=True)
class Evidence:
    # Sets of images, then attacks.
    negatives: list[Versus]
    # Why the classifier cannot test the paper, if it cannot.
    untested: str

    @property
    def first(self) -> Result:
        return self.negatives[0].result

    @property
    def classifier(self) -> str:
        return f"{set_title(self.first.cell.in_dist)}, {backbone_title(self.first.cell.backbone)}"

    @property
    def verifier(self) -> NetworkRecord:
        verifier = self.first.trials[0].provenance.verifier
        assert verifier
        return verifier

    @property
    def in_the_paper(self) -> list[Versus]:
        return [each for each in self.negatives if each.comparison]

    @cached_property
    def smoothness(self) -> Smoothness | None:
        """On the set of images that DVN finds hardest, of those that the control has too."""
        sets = (each for each in self.negatives if is_image_set(each.result.cell.negative))
        for each in sorted(sets, key=lambda each: each.result.values["auroc"]):
            if (control := each.roughness) and same_images(
                each.result.trials[0], control.trials[0]
            ):
                correlation = rank_correlation(scores_of(each.result)[0], -scores_of(control)[0])
                return Smoothness(each, control, correlation) if isfinite(correlation) else None
        return None

    @cached_property
    def label_effect(self) -> LabelEffect | None:
        """Under the attack that changes images least, and one of the paper's if there is one."""
        attacks = [
            (each, attack)
            for each in self.negatives
            if (attack := each.result.trials[0].provenance.attack)
        ]
        if not attacks:
            return None
        each, attack = min(attacks, key=lambda a: (not a[0].comparison, a[1].results["mean_l2"]))
        positives, attacked = scores_of(each.result)
        # Either way, the positives start with the images that were attacked.
        count = len(attacked) if lee.is_followed(attack.settings) else attack.results["attacked"]
        originals = positives[: int(count)]
        usable = np.isfinite(originals).all() and np.isfinite(attacked).all() and originals.std()
        return LabelEffect(each, originals, attacked) if usable else None


def _evidence(own: list[Result], results: Results, comparisons: list[Comparison]) -> Evidence:
    def versus(result: Result) -> Versus:
        def under(method: str) -> Result | None:
            return results.by_cell.get(result.cell._replace(method=method))

        rows = (r for r in comparisons if r.result is result and r.published.metric == "auroc")
        others = (under(method.name) for method in family(_DVN) if method.name != _DVN)
        lowest = min(rows, key=lambda row: row.published.value, default=None)
        return Versus(result, lowest, under(_ROUGHNESS), list(filter(None, others)))

    negatives = sorted(map(versus, own), key=lambda each: each.result.cell.negative in ATTACKS)
    return Evidence(negatives, why_untested(own[0], results))


def dvn_evidence(results: Results, comparisons: list[Comparison]) -> Evidence | None:
    """None if DVN was not measured on a classifier."""
    by_classifier = defaultdict(list)
    for cell, result in results.by_cell.items():
        plain = is_image_set(cell.negative) or cell.negative in ATTACKS
        if cell.method == _DVN and cell.backbone != CAPTIONER and plain:
            by_classifier[cell[:2]].append(result)

    def worth(evidence: Evidence) -> tuple[bool, bool, int]:
        each = evidence.negatives
        measured = sum(1 + bool(one.roughness) + len(one.others) for one in each)
        return bool(evidence.in_the_paper), not evidence.untested, measured

    candidates = (_evidence(own, results, comparisons) for own in by_classifier.values())
    return max(candidates, key=worth, default=None)
