"""Rank methods by their scores on the same sets, wherever those scores come from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Protocol

import numpy as np

from oodrepro.core.cells import Cell
from oodrepro.evaluation.bootstrap import Interval, interval, replicates
from oodrepro.evaluation.metrics import LOWER_IS_BETTER, Floats, detection_metrics
from oodrepro.papers.leaderboard import OOD_GROUPS

AUROC, FPR, OPENOOD_FPR = RANKED = "auroc", "fpr_at_tpr95", "fpr_at_tpr95_ood_positive"
TUNED, ELSEWHERE = "T", "I"
# What keeps a row from a fair comparison.
MARKS = {
    TUNED: "tuned on the tested set",
    "O": "used outside data",
    "D": "designed on these test sets",
    "C": "has a classifier of its own",
    ELSEWHERE: "tested on other or fewer images than the rest",
}


class Sample(Protocol):
    """One seed's scores against one set: a `ScoreSample`, or a measurement's `Trial`."""

    @property
    def scores(self) -> tuple[Floats, Floats] | None: ...
    @property
    def values(self) -> dict[str, float]: ...
    def replicates(self, needed: str) -> dict[str, Floats]: ...


@dataclass(frozen=True)
class ScoreSample:
    # The positives' and the negatives'.
    scores: tuple[Floats, Floats]

    @cached_property
    def values(self) -> dict[str, float]:
        return detection_metrics(*self.scores)

    @cached_property
    def _resampled(self) -> dict[str, Floats]:
        return replicates(*self.scores, quick=True)

    def replicates(self, needed: str) -> dict[str, Floats]:
        return self._resampled


@dataclass(frozen=True, eq=False)
class Entrant:
    """One row: a method under one tuning."""

    # With no negative.
    cell: Cell
    title: str
    # By set and seed.
    samples: Mapping[str, Mapping[int, Sample]]
    # By set: anything that is equal for rows that met the same images.
    images: Mapping[str, object]
    marks: str = ""
    # Whether the user brought it, and so wants it compared with the best rival.
    is_own: bool = False
    milliseconds: float | None = None
    # Of its classifier under each seed, where the rows of a board have different classifiers.
    accuracies: Sequence[float] = ()

    def size(self, negative: str) -> int:
        return sum(map(len, next(iter(self.samples[negative].values())).scores or ()))


class Scope(NamedTuple):
    """What a column covers: one set, a group of them, or with neither the overall score."""

    group: str = ""
    negative: str = ""


OVERALL = Scope()


@dataclass(frozen=True, eq=False)
class Board:
    """The rows of one classifier."""

    subject: tuple[str, str]
    title: str
    # Each group's sets, with their titles.
    groups: Mapping[str, Mapping[str, str]]
    entrants: list[Entrant]
    preset: str = ""
    remarks: tuple[str, ...] = ()
    _best: dict[tuple[Scope, str], list[Entrant]] = field(default_factory=dict, init=False)

    @property
    def is_timed(self) -> bool:
        return any(entrant.milliseconds for entrant in self.entrants)

    @property
    def has_accuracies(self) -> bool:
        return any(entrant.accuracies for entrant in self.entrants)

    @cached_property
    def main_groups(self) -> list[str]:
        """Those of OOD images. Without any, the first of the others."""
        return [group for group in self.groups if group in OOD_GROUPS] or list(self.groups)[:1]

    @cached_property
    def deciding(self) -> dict[str, list[str]]:
        """By group, the sets of the overall score: those that at least half of the rows met."""
        met = Counter(name for entrant in self.entrants for name in entrant.samples)
        main = {group: self.groups[group] for group in self.main_groups}
        enough = min(len(self.entrants) / 2, max(met[n] for sets in main.values() for n in sets))
        usual = {group: [n for n in sets if met[n] >= enough] for group, sets in main.items()}
        return {group: sets for group, sets in usual.items() if sets}

    def _weights(self, scope: Scope) -> dict[str, float]:
        """Each group counts the same in the overall score, and each set in its group."""
        if scope.negative:
            return {scope.negative: 1}
        groups = [list(self.groups[scope.group])] if scope.group else self.deciding.values()
        return {name: 1 / len(groups) / len(sets) for sets in groups for name in sets}

    def value(self, entrant: Entrant, scope: Scope, metric: str = AUROC) -> float | None:
        """The mean over the seeds, unless the row lacks a set."""
        if not (weights := self._weights(scope)).keys() <= entrant.samples.keys():
            return None
        return sum(
            weight * fmean(sample.values[metric] for sample in entrant.samples[name].values())
            for name, weight in weights.items()
        )

    def by_seed(self, entrant: Entrant, scope: Scope, metric: str = AUROC) -> dict[int, float]:
        """Empty if its sets have different seeds."""
        parts = [(entrant.samples[name], weight) for name, weight in self._weights(scope).items()]
        if any(samples.keys() != parts[0][0].keys() for samples, _ in parts):
            return {}
        return {
            seed: sum(w * each[seed].values[metric] for each, w in parts) for seed in parts[0][0]
        }

    def replicates(
        self, entrant: Entrant, scope: Scope, metric: str = AUROC, beside: Entrant | None = None
    ) -> Floats:
        """Paired with those of `beside` on each set where both met the same images."""
        parts = []
        for name, weight in self._weights(scope).items():
            each = [sample.replicates(metric)[metric] for sample in entrant.samples[name].values()]
            part = weight / len(each) * sum(each[1:], each[0])
            # Resamples are independent of one another, so a shift undoes the pairing.
            is_apart = beside is not None and beside.images[name] != entrant.images[name]
            parts.append(np.roll(part, 1) if is_apart else part)
        return sum(parts[1:], parts[0])

    def interval(self, entrant: Entrant, scope: Scope, metric: str = AUROC) -> Interval | None:
        if (value := self.value(entrant, scope, metric)) is None:
            return None
        return interval(value, self.replicates(entrant, scope, metric))

    def difference(
        self, first: Entrant, second: Entrant, scope: Scope, metric: str = AUROC
    ) -> tuple[float, Floats] | None:
        """`first` minus `second`, and the same under each resample."""
        ours, theirs = self.value(first, scope, metric), self.value(second, scope, metric)
        if ours is None or theirs is None:
            return None
        others = self.replicates(second, scope, metric, beside=first)
        return ours - theirs, self.replicates(first, scope, metric) - others

    @cached_property
    def _usual_images(self) -> dict[str, object]:
        """By set: those that most rows met, and of equals the more."""
        usual = {}
        for name in (name for sets in self.groups.values() for name in sets):
            met = [each for each in self.entrants if name in each.samples]
            images = [each.images[name] for each in met]
            shares = [(images.count(each.images[name]), each.size(name)) for each in met]
            usual[name] = images[shares.index(max(shares))]
        return usual

    def marks(self, entrant: Entrant, scope: Scope) -> str:
        """Those that hold in this column, beyond the row's own."""
        sets = [name for name in self._weights(scope) if name in entrant.samples]
        is_tuned = TUNED not in entrant.marks and entrant.cell.tuned_on() in sets
        is_apart = any(entrant.images[name] != self._usual_images[name] for name in sets)
        return TUNED * is_tuned + ELSEWHERE * is_apart

    def fair(self, entrants: list[Entrant], scope: Scope) -> list[Entrant]:
        """Those with a value. A marked row counts only if no other is there."""
        able = [each for each in entrants if self._weights(scope).keys() <= each.samples.keys()]
        return [each for each in able if not (each.marks or self.marks(each, scope))] or able

    def best(self, scope: Scope, metric: str = AUROC) -> list[Entrant]:
        if (scope, metric) not in self._best:
            values = {e: self.value(e, scope, metric) or 0 for e in self.fair(self.entrants, scope)}
            top = (min if metric in LOWER_IS_BETTER else max)(values.values(), default=None)
            self._best[scope, metric] = [each for each in values if values[each] == top]
        return self._best[scope, metric]

    def is_level(self, entrant: Entrant, scope: Scope) -> bool:
        """Whether its AUROC cannot be told from the best."""
        found = next((self.difference(best, entrant, scope) for best in self.best(scope)), None)
        return bool(found and (ends := interval(*found, least=-100)).low <= 0 <= ends.high)

    @cached_property
    def ranks(self) -> dict[Entrant, int | None]:
        """The best first. A row that lacks a set has no rank, and follows by what it has."""
        overall = {each: self.value(each, OVERALL) for each in self.entrants}

        def standing(entrant: Entrant) -> tuple[bool, int, float]:
            scopes = (Scope("", name) for name in self._weights(OVERALL))
            met = [v for scope in scopes if (v := self.value(entrant, scope)) is not None]
            return overall[entrant] is None, -len(met), -(overall[entrant] or sum(met))

        values = sorted((v for v in overall.values() if v is not None), reverse=True)
        return {
            each: None if (value := overall[each]) is None else values.index(value) + 1
            for each in sorted(self.entrants, key=standing)
        }
