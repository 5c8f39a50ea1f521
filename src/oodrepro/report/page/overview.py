"""What a run found, in short, and what was run."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from oodrepro.core.cells import attack_of, image_sets_first
from oodrepro.evaluation.accuracy_check import published_accuracy
from oodrepro.evaluation.audit import Flag
from oodrepro.evaluation.claims import Finding, findings
from oodrepro.evaluation.comparison import Comparison, compare
from oodrepro.evaluation.results import Results
from oodrepro.evaluation.run import Run
from oodrepro.methods.networks import PLAIN
from oodrepro.papers.names import backbone_title, set_title
from oodrepro.report.advice import advice
from oodrepro.report.page.answers import Answer, answers
from oodrepro.report.page.trust import Check, checks, trust
from oodrepro.report.page.wording import Statement


class Opening(NamedTuple):
    """The first screen of a report, which the index repeats."""

    run: Run
    answers: list[Answer]
    trust: Statement
    # An evaluation has this in their place.
    advice: list[str]
    # Counts of the published numbers.
    published: int
    measured: int
    tested: int
    indicative: int


@dataclass(frozen=True)
class Overview:
    results: Results
    comparisons: list[Comparison]
    findings: list[Finding]
    checks: list[Check]
    opening: Opening


def overview_of(results: Results) -> Overview:
    run, papers = results.run, results.run.concerns_papers
    rows, claims = (compare(results), findings(results)) if papers else ([], [])
    known = checks(results, rows)
    opening = Opening(
        run,
        answers(rows, claims, run) if papers else [],
        trust(known, run.tolerance),
        [] if papers else advice(results),
        published=len(rows),
        measured=sum(bool(row.result) for row in rows),
        tested=sum(row.judged for row in rows),
        indicative=sum(row.judged and row.indicative for row in rows),
    )
    return Overview(results, rows, claims, known, opening)


class Subject(NamedTuple):
    """One backbone on one in-distribution set."""

    title: str
    accuracy: float | None
    methods: int
    negatives: list[str]
    seeds: list[int]
    devices: list[str]
    published_accuracy: float | None


def subjects(results: Results) -> list[Subject]:
    found = []
    for (in_dist, backbone), group in groupby(results.by_cell.values(), lambda r: r.cell[:2]):
        members = list(group)
        plain = (r for r in members if r.cell.method == PLAIN and not r.cell.negative)
        tested = [result.cell for result in members if result.cell.negative]
        negatives = {attack_of(cell.negative) or cell.negative for cell in tested}
        trials = [trial.description for result in members for trial in result.trials]
        found.append(
            Subject(
                f"{set_title(in_dist)}, {backbone_title(backbone)}",
                next((result.values["test_accuracy"] for result in plain), None),
                len({cell.method for cell in tested}),
                [set_title(name) for name in image_sets_first(negatives)],
                sorted({trial.seed for trial in trials}),
                sorted({trial.environment.device for trial in trials}),
                published_accuracy(in_dist, backbone),
            )
        )
    return found


def reasons(comparisons: list[Comparison], verdict: str) -> list[tuple[str, int]]:
    return Counter(row.reason for row in comparisons if row.verdict == verdict).most_common()


def common_deviations(comparisons: list[Comparison]) -> list[tuple[str, int]]:
    """Each kind of material deviation, with how many verdicts it touches."""
    kinds = (dict.fromkeys(d.kind for d in row.deviations if d.material) for row in comparisons)
    return Counter(kind for each in kinds for kind in each).most_common()


def has_error_at_95(flag: Flag) -> bool:
    """Whether the row's detection error is the one at 95% TPR, as far as rounding can tell."""
    error, fpr = map(flag.values.get, ("detection_error", "fpr_at_tpr95"))
    return error is not None and fpr is not None and abs(error - (5 + fpr) / 2) <= 0.1
