"""Each claim of the papers, judged by comparisons between measured cells."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from oodrepro.evaluation.accuracy_check import CHANCE, UNTESTED, why_untested
from oodrepro.evaluation.bootstrap import Interval
from oodrepro.evaluation.evidence import measured_together
from oodrepro.evaluation.firmness import Range, assess_firmness
from oodrepro.evaluation.paired import difference
from oodrepro.evaluation.repeats import independent_groups
from oodrepro.evaluation.results import Result, Results
from oodrepro.methods.records import method_of
from oodrepro.papers.claims import Claim, Pair
from oodrepro.papers.names import METRICS, backbone_title, cell_title, method_title, set_title
from oodrepro.papers.registry import CLAIMS

SUPPORTED, CONTRADICTED, INCONCLUSIVE = "supported", "contradicted", "inconclusive"
CLAIM_VERDICTS = SUPPORTED, CONTRADICTED, INCONCLUSIVE, UNTESTED
OUTCOMES = WON, LOST, OPEN = "won", "lost", "open"
# In points. Two variants that differ by less are tied, which decides nothing either way.
SMALLEST_EFFECT = 0.5


class Lead(NamedTuple):
    """One comparison of a claim, measured within one preset."""

    # The result that is said to be ahead, and its rival if it has one.
    results: tuple[Result, ...]
    figure: Interval
    # One of `OUTCOMES`, or untested.
    outcome: str
    # Why it is untested, or else what could explain its outcome.
    doubts: tuple[str, ...]
    # The interval that decides the outcome, unless it is untested.
    widened: Range | None = None

    @property
    def preset(self) -> str:
        return self.results[0].preset

    @property
    def firm(self) -> bool:
        return not self.doubts

    def __str__(self) -> str:
        methods = " - ".join(method_title(result.cell) for result in self.results)
        value, low, high = self.figure
        return (
            f"{cell_title(self.results[0].cell)}: {methods} = {value:z.2f} "
            f"[{low:z.2f}, {high:z.2f}] in {self.preset}, {self.outcome} "
            f"({', '.join(self.doubts) or 'firm'})"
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
    evidence: tuple[Lead, ...]

    @property
    def outcomes(self) -> Counter[str]:
        return Counter(lead.outcome for lead in self.evidence)

    @property
    def tested(self) -> list[Lead]:
        return [lead for lead in self.evidence if lead.outcome != UNTESTED]

    @cached_property
    def deciding(self) -> list[Lead]:
        """Its firm comparisons if it has any, and otherwise all that are tested."""
        return [lead for lead in self.tested if lead.firm] or self.tested

    @cached_property
    def independent(self) -> Counter[str]:
        """The deciding outcomes, where comparisons that share a set of scores count as one."""
        groups = independent_groups([lead.results for lead in self.deciding])
        counts = (Counter(self.deciding[place].outcome for place in group) for group in groups)
        return Counter(_overall(each, self.claim.needs) for each in counts)

    @property
    def met_every_rival(self) -> bool:
        met = {tuple(result.cell.method for result in lead.results) for lead in self.deciding}
        return met >= {tuple(cell.method for cell in pair if cell) for pair in self.claim.pairs}

    @property
    def verdict(self) -> str:
        if not self.deciding:
            return UNTESTED
        outcome = _overall(self.independent, self.claim.needs)
        # The best of several is not shown by setting aside the rivals that were not judged.
        if outcome == WON and self.claim.needs == "all" and not self.met_every_rival:
            return INCONCLUSIVE
        return {WON: SUPPORTED, LOST: CONTRADICTED, OPEN: INCONCLUSIVE}[outcome]

    @property
    def indicative(self) -> bool:
        return not all(lead.firm for lead in self.deciding)

    @property
    def firm(self) -> bool:
        """Whether it is firmly decided, one way or the other."""
        return self.verdict in (SUPPORTED, CONTRADICTED) and not self.indicative

    @property
    def doubts(self) -> list[str]:
        """Why it is untested or indicative."""
        leads = self.deciding or self.evidence
        found = dict.fromkeys(doubt for lead in leads for doubt in lead.doubts)
        return list(found) if leads else ["none of its comparisons was measured"]

    @property
    def presets(self) -> list[str]:
        return sorted({lead.preset for lead in self.deciding or self.evidence})

    @property
    def covers(self) -> str:
        """The classifiers and negatives that the verdict rests on."""
        negatives: dict[str, dict[str, None]] = {}
        for cell in (lead.results[0].cell for lead in self.deciding):
            model = f"{backbone_title(cell.backbone)} on {set_title(cell.in_dist)}"
            names = negatives.setdefault(model, {})
            if cell.negative:
                names[set_title(cell.negative)] = None
        return "; ".join(
            f"{model} against {', '.join(names)}" if names else model
            for model, names in negatives.items()
        )

    @property
    def rule(self) -> str:
        claim = self.claim
        title = METRICS[claim.metric]
        noun = title if title[1].isupper() else title.lower()
        quantity = f"The lead in {noun}" if claim.pairs[0].behind else title
        least = claim.threshold + SMALLEST_EFFECT * claim.ablation
        return f"{quantity} is above {least:g} in {claim.needs} independent comparisons"


def _outcome(claim: Claim, lead: Range) -> str:
    tie = SMALLEST_EFFECT * claim.ablation
    if lead.low > claim.threshold + tie:
        return WON
    return LOST if lead.high < claim.threshold - tie else OPEN


def _why_untested(claim: Claim, sides: list[Result]) -> str:
    first, last = (sides[end].trials[0].provenance.classifier for end in (0, -1))
    # What a variant of the loss costs in accuracy is part of its effect.
    is_variant = method_of(sides[-1].cell).variant_of == sides[0].cell.method
    is_vouched_for = is_variant and (first.recipe, first.trained_on) == (
        last.recipe,
        last.trained_on,
    )
    if reason := next(filter(None, map(why_untested, sides[:1] if is_vouched_for else sides)), ""):
        return reason
    if first.recipe.get("epochs") != last.recipe.get("epochs"):
        return "one classifier trained for more epochs than the other"
    if claim.ablation and all(side.interval("auroc").low <= CHANCE for side in sides):
        return "both variants are at or below chance"
    return ""


def _lead(claim: Claim, pair: Pair, results: Results) -> Lead | None:
    cells, metric, outcome = [cell for cell in pair if cell], claim.metric, partial(_outcome, claim)

    def measured(sides: list[Result]) -> Lead:
        first, last = sides[0], sides[-1]
        figure = difference(first, last, metric) if pair.behind else first.interval(metric)
        if reason := _why_untested(claim, sides):
            return Lead(tuple(sides), figure, UNTESTED, (reason,))
        widened, doubts = assess_firmness(sides, metric, figure, outcome, results)
        return Lead(tuple(sides), figure, outcome(widened), doubts, widened)

    if not (own := measured_together(cells, results.sources)):
        return None
    lead, best = measured(own[0]), measured_together(cells, results.known)[0]
    if lead.firm and best[0] is not own[0][0] and measured(best).outcome != lead.outcome:
        return lead._replace(doubts=("better evidence disagrees",))
    return lead


def judge(claim: Claim, results: Results) -> Finding:
    leads = (_lead(claim, pair, results) for pair in claim.pairs)
    return Finding(claim, tuple(filter(None, leads)))


def findings(results: Results) -> list[Finding]:
    return [judge(claim, results) for claim in CLAIMS]
