"""Every detector of one classifier, ranked on the same images."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from oodrepro.core.cells import CAPTIONER, Cell, cap_of
from oodrepro.data.catalogue import TOY_NEGATIVES
from oodrepro.evaluation.bootstrap import Interval, interval
from oodrepro.evaluation.metrics import LOWER_IS_BETTER, Floats
from oodrepro.evaluation.paired import same_images
from oodrepro.evaluation.results import Result, Results
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import family, method_of
from oodrepro.papers.leaderboard import FAR, GROUPS, NEAR, OTHER, group_of
from oodrepro.papers.names import method_title

AUROC, FPR, OPENOOD_FPR = RANKED = "auroc", "fpr_at_tpr95", "fpr_at_tpr95_ood_positive"
MARKS = {
    "T": "tuned on negatives",
    "O": "used outside data",
    "D": "designed on these test sets",
    "C": "has a classifier of its own",
}
ELSEWHERE = "tested on other or fewer images than the rest"
_OURS = {method.name for name in ("feature", "pretrained") for method in family(f"{name}_verifier")}


@dataclass
class Entrant:
    """One method under one tuning."""

    # With no negative.
    cell: Cell
    results: dict[str, Result]
    marks: str = ""
    milliseconds: float | None = None
    # By group and metric, where it has met all of the group's negatives.
    means: dict[tuple[str, str], Interval] = field(default_factory=dict)
    best: set[tuple[str, str]] = field(default_factory=set)
    # The groups in which its AUROC cannot be told from the best.
    level: set[str] = field(default_factory=set)
    # Those in which it did not meet the same images as the others.
    elsewhere: set[str] = field(default_factory=set)

    @property
    def title(self) -> str:
        return method_title(next(iter(self.results.values())).cell)

    def replicates(self, negatives: Iterable[str], metric: str) -> Floats:
        return np.asarray(np.mean([self.results[n].replicates(metric) for n in negatives], axis=0))

    def standing(self) -> tuple[int, float, float]:
        """By its mean over the groups of OOD images, after those that have more of them."""
        aurocs = {group: mean.value for (group, m), mean in self.means.items() if m == AUROC}
        on_sets = [value for group, value in aurocs.items() if group in (NEAR, FAR, OTHER)]
        return -len(on_sets), -fmean(on_sets or [0]), -fmean(aurocs.values() or [0])


@dataclass
class Board:
    subject: tuple[str, str]
    # The negatives of each group.
    groups: dict[str, list[str]]
    entrants: list[Entrant]


def _marks(entrant: Entrant, results: Results) -> str:
    method, trials = method_of(entrant.cell), [r.trials[0] for r in entrant.results.values()]
    applies = {
        "T": entrant.cell.validation != "none",
        "O": "encoder" in trials[0].provenance.settings,
        "D": method.name in _OURS and results.run.concerns_papers,
        "C": method.classifier != PLAIN,
    }
    return "".join(mark for mark in MARKS if applies[mark])


def _alike(first: Result, second: Result) -> bool:
    return same_images(first.trials[0], second.trials[0])


def _most_usual(found: list[Result]) -> Result:
    whole = [r for r in found if not r.trials[0].provenance.settings.get(cap_of(r.cell.negative))]
    return max(whole or found, key=lambda one: sum(_alike(one, other) for other in found))


def _rank(entrants: list[Entrant], group: str, negatives: list[str]) -> None:
    """A marked row is never the best while one without marks is there."""
    if not (able := [each for each in entrants if each.results.keys() >= set(negatives)]):
        return
    fair = [each for each in able if not (each.marks or group in each.elsewhere)] or able
    for metric in RANKED:
        for each in able:
            value = fmean(each.results[name].values[metric] for name in negatives)
            each.means[group, metric] = interval(value, each.replicates(negatives, metric))
        values = [each.means[group, metric].value for each in fair]
        top = min(values) if metric in LOWER_IS_BETTER else max(values)
        for each in (each for each in fair if each.means[group, metric].value == top):
            each.best.add((group, metric))
    winner = next(each for each in fair if (group, AUROC) in each.best)
    for each in (each for each in able if (group, AUROC) not in each.best):
        lead = winner.means[group, AUROC].value - each.means[group, AUROC].value
        leads = winner.replicates(negatives, AUROC) - each.replicates(negatives, AUROC)
        if (found := interval(lead, leads, least=-100)).low <= 0 <= found.high:
            each.level.add(group)


def _board(subject: tuple[str, str], found: list[Result], results: Results) -> Board:
    rows, by_negative = dict[Cell, Entrant](), defaultdict[str, list[Result]](list)
    for result in found:
        row = result.cell._replace(negative="")
        rows.setdefault(row, Entrant(row, {})).results[result.cell.negative] = result
        by_negative[result.cell.negative].append(result)
    usual = {name: _most_usual(each) for name, each in by_negative.items()}
    for entrant in rows.values():
        entrant.marks = _marks(entrant, results)
        timed = (t.description.milliseconds for r in entrant.results.values() for t in r.trials)
        own = min(filter(None, timed), default=None)
        entrant.milliseconds = results.run.milliseconds.get(entrant.cell.method, own)
    kinds = {name: _group(result.cell, results) for name, result in sorted(usual.items())}
    groups = {g: names for g in GROUPS if (names := [n for n in kinds if kinds[n] == g])}
    for group, negatives in groups.items():
        for entrant in rows.values():
            met = (entrant.results[name] for name in negatives if name in entrant.results)
            if "C" not in entrant.marks and not all(_alike(r, usual[r.cell.negative]) for r in met):
                entrant.elsewhere.add(group)
        _rank(list(rows.values()), group, negatives)
    return Board(subject, groups, sorted(rows.values(), key=Entrant.standing))


def _group(cell: Cell, results: Results) -> str | None:
    if (group := group_of(cell)) in (NEAR, FAR) and not results.run.concerns_papers:
        # A user's set may share its name with one of ours.
        group = OTHER
    return results.run.groups.get(cell.negative, group)


def boards(
    results: Results, methods: Collection[str] = (), negatives: Collection[str] = ()
) -> list[Board]:
    """The fullest first. `methods` and `negatives` narrow them."""
    negatives = {*negatives, *(TOY_NEGATIVES.get(n, n) for n in negatives if results.run.toy_data)}
    by_subject = defaultdict[tuple[str, str], list[Result]](list)
    for cell, result in results.by_cell.items():
        is_main = method_of(cell).is_main and cell.backbone != CAPTIONER
        is_asked = cell.method in methods if methods else is_main
        if is_asked and cell.negative in (negatives or [cell.negative]) and _group(cell, results):
            by_subject[cell[:2]].append(result)
    made = [_board(subject, found, results) for subject, found in by_subject.items()]
    return sorted(made, key=lambda board: -len(board.entrants))
