"""Each claim of the papers, judged by the measured cells."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from oodrepro.evaluation.bootstrap import Interval
from oodrepro.evaluation.competence import UNTESTED, at_chance, why_incompetent
from oodrepro.evaluation.firmness import weighed
from oodrepro.evaluation.paired import difference, margin_needed
from oodrepro.evaluation.results import Result, Results
from oodrepro.evaluation.votes import ballots
from oodrepro.papers.claims import Claim, Contest
from oodrepro.papers.names import METRICS, cell_title, method_title
from oodrepro.papers.registry import CLAIMS

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
CLAIM_VERDICTS = SUPPORTED, CONTRADICTED, INCONCLUSIVE, UNTESTED
OUTCOMES = WON, LOST, OPEN = "won", "lost", "open"

_BOTH_AT_CHANCE = "both detectors of the ablation are at or below chance"
_UNEQUAL_TRAINING = "one classifier trained for more epochs than the other"
_NO_SPREAD = "the networks were trained separately, and no spread over seeds was measured"


class MeasuredContest(NamedTuple):
    """One measured contest."""

    # The result that is said to be ahead, and its rival if it has one.
    results: tuple[Result, ...]
    lead: Interval
    # One of `OUTCOMES`, or untested.
    outcome: str
    # Why it is untested, or open despite its interval.
    reason: str = ""
    # Whether a departure of ours could explain the outcome.
    indicative: bool = False

    def __str__(self) -> str:
        methods = " - ".join(method_title(result.cell) for result in self.results)
        value, low, high = self.lead
        because = f", as {self.reason}" if self.reason else ""
        return (
            f"{cell_title(self.results[0].cell)}: {methods} = "
            f"{value:z.2f} [{low:z.2f}, {high:z.2f}], {self.outcome}{because}"
        )


def _overall(outcomes: Counter[str], needs: str) -> str:
    if needs == "all":
        won, lost = outcomes[WON] == outcomes.total(), outcomes[LOST] > 0
    else:
        won, lost = (2 * outcomes[each] > outcomes.total() for each in (WON, LOST))
    return WON if won else LOST if lost else OPEN


@dataclass(frozen=True)
class Finding:
    claim: Claim
    evidence: tuple[MeasuredContest, ...]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(evidence.outcome for evidence in self.evidence)

    @property
    def tested(self) -> list[MeasuredContest]:
        return [evidence for evidence in self.evidence if evidence.outcome != UNTESTED]

    def _votes(self, doubtful_as: str = "") -> Counter[str]:
        """Contests that share a set of scores cast one vote, by the claim's own rule."""
        tested = self.tested
        outcomes = [(each.indicative and doubtful_as) or each.outcome for each in tested]
        groups = ballots([evidence.results for evidence in tested])
        counts = (Counter(outcomes[position] for position in group) for group in groups)
        return Counter(_overall(each, self.claim.needs) for each in counts)

    def vote_of(self, contest: MeasuredContest) -> str:
        """The number and the outcome of the vote that it is part of, if any."""
        tested = self.tested
        for number, group in enumerate(ballots([each.results for each in tested]), 1):
            if any(tested[position] is contest for position in group):
                outcomes = Counter(tested[position].outcome for position in group)
                return f"{number}: {_overall(outcomes, self.claim.needs)}"
        return ""

    @cached_property
    def votes(self) -> Counter[str]:
        return self._votes()

    @property
    def _met_every_rival(self) -> bool:
        met = {tuple(result.cell.method for result in each.results) for each in self.tested}
        pairs = {tuple(cell.method for cell in each if cell) for each in self.claim.contests}
        return pairs <= met and not self.outcomes[UNTESTED]

    @property
    def verdict(self) -> str:
        if not self.votes:
            return UNTESTED
        outcome = _overall(self.votes, self.claim.needs)
        # The best of several is not shown by setting aside the rivals that were not judged.
        if outcome == WON and self.claim.needs == "all" and not self._met_every_rival:
            return INCONCLUSIVE
        return {WON: SUPPORTED, LOST: CONTRADICTED, OPEN: INCONCLUSIVE}[outcome]

    @property
    def reason(self) -> str:
        """Why the claim is untested."""
        if self.tested:
            return ""
        reasons = dict.fromkeys(evidence.reason for evidence in self.evidence)
        return "; ".join(reasons) or "none of its contests was measured"

    @property
    def indicative(self) -> bool:
        """Whether its indicative contests, with those that were not judged, could overturn it."""
        unjudged = len(self.claim.contests) - len(self.tested)
        best, worst = (
            _overall(self._votes(way) + Counter({way: unjudged}), self.claim.needs)
            for way in (WON, LOST)
        )
        return bool(self.tested) and best != worst

    @property
    def rule(self) -> str:
        claim = self.claim
        title = METRICS[claim.metric]
        quantity = f"The lead in {title}" if claim.contests[0].behind else title
        return f"{quantity} is above {claim.threshold:g} in {claim.needs} votes"


def _leads_by_seed(results: list[Result], metric: str) -> list[float]:
    ahead, *rivals = (
        {trial.description.seed: trial.values[metric] for trial in result.trials}
        for result in results
    )
    behind = rivals[0] if rivals else dict.fromkeys(ahead, 0)
    # A side in which nothing was trained here is the same under every seed.
    for side, other, result in zip((ahead, behind), (behind, ahead), results, strict=False):
        if not any(network.recipe for network in result.trials[0].provenance.networks):
            side |= dict.fromkeys(other.keys() - side.keys(), result.values[metric])
    return [ahead[seed] - behind[seed] for seed in ahead.keys() & behind.keys()]


def _why_untested(claim: Claim, sides: list[Result], results: Results) -> str:
    first, last = (sides[end].trials[0].provenance.classifier for end in (0, -1))
    alike = (first.recipe, first.trained_on) == (last.recipe, last.trained_on)
    gated = (side for side in sides if not (alike and side.cell.method == claim.handicapped))
    if reason := next(filter(None, (why_incompetent(side, results) for side in gated)), ""):
        return reason
    if first.recipe.get("epochs") != last.recipe.get("epochs"):
        return _UNEQUAL_TRAINING
    return _BOTH_AT_CHANCE if claim.ablation and all(map(at_chance, sides)) else ""


def _weigh(claim: Claim, contest: Contest, results: Results) -> MeasuredContest | None:
    answers = [results.answer(cell) for cell in contest if cell]
    found = [result for result in answers if result]
    # A stand-in on one side only would compare two sets, and not two methods.
    if len(found) < len(answers) or len({result.cell.negative for result in found}) > 1:
        return None
    first, metric = found[0], claim.metric
    lead = difference(first, found[1], metric) if contest.behind else first.interval(metric)
    margin = margin_needed(first, found[1], metric) if contest.behind else 0
    if (reason := _why_untested(claim, found, results)) or margin is None:
        return MeasuredContest(tuple(found), lead, UNTESTED, reason or _NO_SPREAD)
    if margin and abs(lead.value - claim.threshold) <= margin:
        reason = f"the spread over seeds is {margin:.2f}"
    # The interval knows nothing of training noise, so every seed must agree with it.
    leads = [lead.low, lead.high, *_leads_by_seed(found, metric)]
    won, lost = min(leads) > claim.threshold, max(leads) < claim.threshold
    outcome = OPEN if reason else WON if won else LOST if lost else OPEN
    doubts = weighed(found, metric, lead, lambda at: WON if at > claim.threshold else LOST, results)
    return MeasuredContest(tuple(found), lead, outcome, reason, any(d.material for d in doubts))


def judge(claim: Claim, results: Results) -> Finding:
    contests = (_weigh(claim, contest, results) for contest in claim.contests)
    return Finding(claim, tuple(filter(None, contests)))


def findings(results: Results) -> list[Finding]:
    return [judge(claim, results) for claim in CLAIMS]
