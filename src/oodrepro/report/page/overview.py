"""What was run, and the counts of the first screen."""

from collections import Counter
from itertools import groupby
from typing import NamedTuple

from oodrepro.core.cells import attack_of, image_sets_first
from oodrepro.evaluation.accuracy_check import published_accuracy
from oodrepro.evaluation.audit import Flag
from oodrepro.evaluation.claims import Finding
from oodrepro.evaluation.comparison import Comparison
from oodrepro.evaluation.evidence import measured_together
from oodrepro.evaluation.results import Results
from oodrepro.methods.networks import PLAIN
from oodrepro.papers.names import backbone_title, set_title


def seed_range(finding: Finding) -> str:
    """Of its deciding comparisons, such as "1 seed" or "1 to 3 seeds"."""
    counts = [len(result.trials) for lead in finding.deciding for result in lead.results]
    fewest, most = min(counts), max(counts)
    return f"{fewest} to " * (fewest < most) + f"{most} seed" + "s" * (most > 1)


def better_evidence(finding: Finding, results: Results) -> Counter[str]:
    """By preset: for how many of a claim's comparisons the report draws on that one instead."""
    found = Counter[str]()
    for pair in () if results.is_merged else finding.claim.pairs:
        for best in measured_together(list(filter(None, pair)), results.known)[:1]:
            if best[0] is not results.by_cell.get(best[0].cell):
                found[best[0].preset] += 1
    return found


def has_better_evidence(row: Comparison) -> bool:
    return any(other.is_better_evidence for other in row.other_runs)


class Subject(NamedTuple):
    """One backbone on one in-distribution set."""

    title: str
    preset: str
    accuracy: float | None
    methods: int
    negatives: list[str]
    seeds: list[int]
    devices: list[str]
    published_accuracy: float | None


def subjects(results: Results) -> list[Subject]:
    found, runs = [], (r for run in results.sources for r in run.by_cell.values())
    for (preset, in_dist, backbone), group in groupby(runs, lambda r: (r.preset, *r.cell[:2])):
        members = list(group)
        plain = (r for r in members if r.cell.method == PLAIN and not r.cell.negative)
        tested = [result.cell for result in members if result.cell.negative]
        negatives = {attack_of(cell.negative) or cell.negative for cell in tested}
        trials = [trial.description for result in members for trial in result.trials]
        found.append(
            Subject(
                f"{set_title(in_dist)}, {backbone_title(backbone)}",
                preset,
                next((result.values["test_accuracy"] for result in plain), None),
                len({cell.method for cell in tested}),
                [set_title(name) for name in image_sets_first(negatives)],
                sorted({trial.seed for trial in trials}),
                sorted({trial.environment.device for trial in trials}),
                published_accuracy(in_dist, backbone),
            )
        )
    return found


def reasons(comparisons: list[Comparison], verdict: str, results: Results) -> list[tuple[str, int]]:
    """Each with its count. Where nothing was measured, it names the classifier."""

    def reason(row: Comparison) -> str:
        in_dist, backbone, *_ = row.published.cell
        classifier = f"{set_title(in_dist)}, {backbone_title(backbone)}"
        return row.reason if row.result or results.run.toy_data else f"{classifier}: {row.reason}"

    return Counter(reason(row) for row in comparisons if row.verdict == verdict).most_common()


def doubts(comparisons: list[Comparison]) -> list[tuple[str, int]]:
    """Each thing that keeps verdicts from being firm, with how many it touches."""
    return Counter(doubt for row in comparisons if row.judged for doubt in row.doubts).most_common()


def with_error_at_95(flags: list[Flag]) -> int:
    """How many have the detection error at 95% TPR, as far as rounding can tell."""
    pairs = (map(flag.values.get, ("detection_error", "fpr_at_tpr95")) for flag in flags)
    return sum(
        error is not None and fpr is not None and abs(error - (5 + fpr) / 2) <= 0.1
        for error, fpr in pairs
    )
