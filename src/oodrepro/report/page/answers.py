"""Whether each paper holds, in one sentence."""

from collections import Counter
from typing import NamedTuple

from oodrepro.evaluation.accuracy_check import UNTESTED
from oodrepro.evaluation.claims import CLAIM_VERDICTS, CONTRADICTED, SUPPORTED, Finding
from oodrepro.evaluation.comparison import Comparison, tallies
from oodrepro.evaluation.run import Run
from oodrepro.papers.names import set_title
from oodrepro.papers.paper import OWN_METHOD, Paper
from oodrepro.papers.registry import PAPER_TITLES, PAPERS
from oodrepro.report.page.wording import Statement, Tone, address, counted, listed


class Answer(NamedTuple):
    name: str
    paper: Paper
    statement: Statement
    # Whether a deviation from the paper could explain it.
    indicative: bool
    # An answer that tests nothing is neither.
    firm: bool
    # The verdict of each claim, in the order of `CLAIM_VERDICTS`.
    claims: list[str]


def _headline(in_favour: int, against: int) -> tuple[str, Tone]:
    if not against:
        return ("Holds", "good") if in_favour else ("Undecided", "mixed")
    if in_favour >= 3 * against:
        return "Mostly holds", "good"
    if 3 * in_favour > against:
        return "Holds in part", "mixed"
    return "Mostly does not hold" if in_favour else "Does not hold", "bad"


def _of_claims(verdicts: Counter[str]) -> str:
    total = counted(verdicts.total(), "claim")
    if verdicts[UNTESTED] == verdicts.total():
        return f"none of the paper's {total} is tested"
    shares = [(verdicts[name], name) for name in CLAIM_VERDICTS if verdicts[name]]
    return f"of the paper's {total}, " + listed(
        f"{count} {'is' if count == 1 else 'are'} {name}" for count, name in shares
    )


def _why_not_tested(title: str, own: list[Comparison], claims: Counter[str], run: Run) -> str:
    cause = f"has not measured how well {title} detects"
    if any(row.result and row.published.cell.negative for row in own):
        cause = "has networks that are too weak for a test"
    return f"This run {'uses toy images' if run.toy_data else cause}, and {_of_claims(claims)}."


def _scope(own: list[Comparison]) -> str:
    """Names the data sets that were tested, unless they are all of the paper's."""
    tested = dict.fromkeys(row.published.cell.in_dist for row in own if row.judged)
    whole = tested.keys() == {row.published.cell.in_dist for row in own}
    return "" if whole else f"on {listed(map(set_title, tested))} only, "


def _weighing(own: list[Comparison], claims: Counter[str]) -> tuple[Counter[str], str, Tone]:
    aurocs = sum((tally.real_aurocs for tally in tallies(own)), Counter[str]())
    in_favour = aurocs.total() - aurocs["worse"] + claims[SUPPORTED]
    return aurocs, *_headline(in_favour, aurocs["worse"] + claims[CONTRADICTED])


def _is_firm(own: list[Comparison], claims: list[Finding]) -> bool:
    """Whether the firm verdicts alone lead the same way as all of them."""
    firm = [row for row in own if not row.indicative]
    firm_claims = Counter(finding.verdict for finding in claims if not finding.indicative)
    aurocs, _, tone = _weighing(firm, firm_claims)
    return bool(aurocs) and tone == _weighing(own, Counter(f.verdict for f in claims))[2]


def _tested(name: str, own: list[Comparison], claims: Counter[str], run: Run) -> Statement:
    aurocs, headline, tone = _weighing(own, claims)
    reached = aurocs.total() - aurocs["worse"]
    if claims[UNTESTED] or not all(row.judged for row in own):
        headline += " where tested"
    text, links = _of_claims(claims), []
    if aurocs:
        total = counted(aurocs.total(), "published AUROC")
        text = (
            f"{_scope(own)}{PAPER_TITLES[name]} reaches {reached} of {total}, "
            f"allowing {run.tolerance:g} points; {text}"
        )
        choices = {"role": OWN_METHOD, "metric": "auroc", "verdict": "tested", "sets": "official"}
        links.append(("Those AUROCs", address("cells", paper=name, **choices)))
    return Statement(headline, f"{text[0].upper()}{text[1:]}.", tone, (*links,))


def _answer(name: str, rows: list[Comparison], claims: list[Finding], run: Run) -> Answer:
    paper, verdicts = PAPERS[name], Counter(finding.verdict for finding in claims)
    own = [row for row in rows if row.role == OWN_METHOD]
    judged = [row for row in own if row.judged]
    # A claim about something else, such as a classifier's accuracy, does not test the method.
    cells = [r.cell for finding in claims for each in finding.tested for r in each.results]
    cells += [row.published.cell for row in judged]
    if tests := sum(cell.method == paper.method and bool(cell.negative) for cell in cells):
        statement = _tested(name, own, verdicts, run)
    else:
        statement = Statement("Not tested", _why_not_tested(paper.title, own, verdicts, run))
    links = [("Its claims", f"#claims-{name}")]
    links += [("What its score responds to", "#why-dvn")] * (name == "dvn" and bool(tests))
    firm = bool(tests) and _is_firm(own, claims)
    return Answer(
        name,
        paper,
        statement._replace(links=(*statement.links, *links)),
        bool(tests) and not firm,
        firm,
        sorted(verdicts.elements(), key=CLAIM_VERDICTS.index),
    )


def answers(comparisons: list[Comparison], findings: list[Finding], run: Run) -> list[Answer]:
    return [
        _answer(
            name,
            [row for row in comparisons if row.published.paper == name],
            [finding for finding in findings if finding.claim.paper == name],
            run,
        )
        for name in PAPER_TITLES
    ]
