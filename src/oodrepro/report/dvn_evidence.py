"""What the stored scores say about DVN's score, on the classifier that can say most."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import NamedTuple

import numpy as np
import pandas as pd

from oodrepro.config import lee
from oodrepro.core.cells import ATTACKS, CAPTIONER, TEST_IMAGES, is_image_set
from oodrepro.core.provenance import NetworkRecord
from oodrepro.evaluation.accuracy_check import why_untested
from oodrepro.evaluation.evidence import best_run
from oodrepro.evaluation.paired import images_of
from oodrepro.evaluation.results import Result, Results
from oodrepro.measurements import Scores
from oodrepro.methods.method import Purpose
from oodrepro.methods.records import family, method_of
from oodrepro.papers.names import backbone_title, set_title
from oodrepro.papers.registry import published

_DVN, _ROUGHNESS = "dvn", "roughness"
_QUANTILES = np.linspace(0, 1, 1001)[1::2]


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
    published: float | None
    roughness: Result | None
    # DVN's other readings and variants.
    others: list[Result]

    @property
    def title(self) -> str:
        return set_title(self.result.cell.negative)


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
class DvnEvidence:
    # The one preset that it comes from.
    run: Results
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
        return [each for each in self.negatives if each.published]

    @cached_property
    def smoothness(self) -> Smoothness | None:
        """On the set of images that DVN finds hardest, of those that the control has too."""
        sets = (each for each in self.negatives if is_image_set(each.result.cell.negative))
        for each in sorted(sets, key=lambda each: each.result.values["auroc"]):
            if (control := each.roughness) and images_of(each.result.trials[0]) == images_of(
                control.trials[0]
            ):
                correlation = rank_correlation(each.result.scores[0], -control.scores[0])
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
        each, attack = min(attacks, key=lambda a: (not a[0].published, a[1].results["mean_l2"]))
        positives, attacked = each.result.scores
        # Either way, the positives start with the images that were attacked.
        count = len(attacked) if lee.is_followed(attack.settings) else attack.results["attacked"]
        originals = positives[: int(count)]
        usable = np.isfinite(originals).all() and np.isfinite(attacked).all() and originals.std()
        return LabelEffect(each, originals, attacked) if usable else None


def _lowest_published(results: Results) -> dict[Result, float]:
    rows = (row for row in published() if (row.method, row.metric) == (_DVN, "auroc"))
    falling = sorted(rows, key=lambda row: -row.value)
    return {result: row.value for row in falling if (result := results.answer(row.cell))}


def _evidence(own: list[Result], results: Results) -> DvnEvidence:
    lowest = _lowest_published(results)
    variants = [m.name for m in family(_DVN) if m.name != _DVN and m.purpose != Purpose.DIAGNOSTIC]

    def versus(result: Result) -> Versus:
        def under(method: str) -> Result | None:
            return results.by_cell.get(result.cell._replace(method=method))

        others = list(filter(None, map(under, variants)))
        return Versus(result, lowest.get(result), under(_ROUGHNESS), others)

    negatives = sorted(map(versus, own), key=lambda each: each.result.cell.negative in ATTACKS)
    return DvnEvidence(results, negatives, why_untested(own[0]))


def dvn_evidence(results: Results) -> DvnEvidence | None:
    """None if DVN was not measured on a classifier."""
    if results.is_merged:
        results = best_run([cell for cell in results.by_cell if cell.method == _DVN], results)
    by_classifier = defaultdict(list)
    for cell, result in results.by_cell.items():
        plain = is_image_set(cell.negative) or cell.negative in ATTACKS
        if cell.method == _DVN and cell.backbone != CAPTIONER and plain:
            by_classifier[cell[:2]].append(result)

    def worth(evidence: DvnEvidence) -> tuple[bool, bool, int]:
        each = evidence.negatives
        measured = sum(1 + bool(one.roughness) + len(one.others) for one in each)
        return bool(evidence.in_the_paper), not evidence.untested, measured

    return max((_evidence(own, results) for own in by_classifier.values()), key=worth, default=None)


class Diagnosed(NamedTuple):
    """One set of negatives, with and without the diagnostic's treatment."""

    treated: Result
    # By the same verifier.
    untreated: Result | None
    published: float | None

    @property
    def is_control(self) -> bool:
        return self.treated.cell.negative == TEST_IMAGES


def diagnostic(results: Results) -> list[Diagnosed]:
    """From one preset: sets of images, then attacks, and the control last."""
    cells = [cell for cell in results.by_cell if method_of(cell).purpose is Purpose.DIAGNOSTIC]
    run = best_run(cells, results) if cells and results.is_merged else results
    lowest, rows = _lowest_published(results), []
    for cell in (cell for cell in cells if cell in run.by_cell):
        if is_image_set(cell.negative) or cell.negative in (*ATTACKS, TEST_IMAGES):
            plain = run.by_cell.get(cell._replace(method=method_of(cell).verifier or _DVN))
            dvn = results.by_cell.get(cell._replace(method=_DVN))
            rows.append(Diagnosed(run.by_cell[cell], plain, lowest.get(dvn) if dvn else None))
    return sorted(rows, key=lambda row: (row.is_control, row.treated.cell.negative in ATTACKS))
