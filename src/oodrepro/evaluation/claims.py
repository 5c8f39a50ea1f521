"""Each claim of the papers, held against the measured cells."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from oodrepro.evaluation.bootstrap import Interval
from oodrepro.evaluation.paired import difference
from oodrepro.evaluation.results import Result, Results
from oodrepro.papers.claims import CLAIMS, Claim, Contest
from oodrepro.papers.names import METRICS, cell_title, method_title

CLAIM_VERDICTS = SUPPORTED, CONTRADICTED, INCONCLUSIVE, UNTESTED = (
    "supported",
    "contradicted",
    "inconclusive",
    "untested",
)
OUTCOMES = WON, LOST, OPEN = "won", "lost", "open"


class Evidence(NamedTuple):
    """One measured contest."""

    # The result that is said to be ahead, and its rival if it has one.
    results: tuple[Result, ...]
    lead: Interval
    outcome: str

    def __str__(self) -> str:
        methods = " - ".join(method_title(result.cell) for result in self.results)
        value, low, high = self.lead
        return (
            f"{cell_title(self.results[0].cell)}: {methods} = "
            f"{value:z.2f} [{low:z.2f}, {high:z.2f}], {self.outcome}"
        )


@dataclass(frozen=True)
class Finding:
    claim: Claim
    evidence: tuple[Evidence, ...]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(evidence.outcome for evidence in self.evidence)

    @property
    def verdict(self) -> str:
        measured, outcomes = len(self.evidence), self.outcomes
        if not measured:
            return UNTESTED
        if self.claim.needs == "all":
            supported, contradicted = outcomes[WON] == measured, outcomes[LOST] > 0
        else:
            supported, contradicted = (2 * outcomes[each] > measured for each in (WON, LOST))
        return SUPPORTED if supported else CONTRADICTED if contradicted else INCONCLUSIVE

    @property
    def indicative(self) -> bool:
        """A deviation could explain the verdict, or a contest that was not run overturn it."""
        used = (result for evidence in self.evidence for result in evidence.results)
        deviates = any(found.material for result in used for found in result.deviations)
        return deviates or 0 < len(self.evidence) < len(self.claim.contests)

    @property
    def rule(self) -> str:
        claim = self.claim
        title = METRICS[claim.metric]
        quantity = f"The lead in {title}" if claim.contests[0].behind else title
        return f"{quantity} is above {claim.threshold:g} in {claim.needs} measured contests"


def _leads_by_seed(results: list[Result], metric: str) -> list[float]:
    ahead, *rivals = (
        {trial.description.seed: trial.values[metric] for trial in result.trials}
        for result in results
    )
    behind = rivals[0] if rivals else dict.fromkeys(ahead, 0)
    return [ahead[seed] - behind[seed] for seed in ahead.keys() & behind.keys()]


def _weigh(claim: Claim, contest: Contest, results: Results) -> Evidence | None:
    answers = [results.answer(cell) for cell in contest if cell]
    found = [result for result in answers if result]
    # A stand-in on one side only would compare two sets, and not two methods.
    if len(found) < len(answers) or len({result.cell.negative for result in found}) > 1:
        return None
    first, metric = found[0], claim.metric
    lead = difference(first, found[1], metric) if contest.behind else first.interval(metric)
    # The interval knows nothing of training noise, so every seed must agree with it.
    leads = [lead.low, lead.high, *_leads_by_seed(found, metric)]
    won, lost = min(leads) > claim.threshold, max(leads) < claim.threshold
    return Evidence(tuple(found), lead, WON if won else LOST if lost else OPEN)


def judge(claim: Claim, results: Results) -> Finding:
    weighed = (_weigh(claim, contest, results) for contest in claim.contests)
    return Finding(claim, tuple(filter(None, weighed)))


def findings(results: Results) -> list[Finding]:
    return [judge(claim, results) for claim in CLAIMS]
