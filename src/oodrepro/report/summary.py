"""A few lines for the terminal: the main AUROCs, the verdicts and where the outputs are."""

import csv
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from shlex import quote

from oodrepro.core.cells import (
    ADAPTIVE,
    ATTACKS,
    MISTAKES,
    image_sets_first,
    is_image_set,
    is_noise,
)
from oodrepro.data.catalogue import SETS
from oodrepro.evaluation.accuracy_check import UNTESTED
from oodrepro.evaluation.claims import CLAIM_VERDICTS, Finding, findings
from oodrepro.evaluation.comparison import (
    JUDGED,
    REPRODUCED,
    VERDICTS,
    Comparison,
    VerdictTally,
    compare,
    tallies,
)
from oodrepro.evaluation.evidence import is_real, real_presets, results_among_peers
from oodrepro.evaluation.recommendation import is_plain, passing, placings
from oodrepro.evaluation.results import NOT_RUN, Result, Results
from oodrepro.evaluation.run import RATES, VERIFIERS
from oodrepro.methods.library import LIBRARY
from oodrepro.methods.records import METHODS, method_of
from oodrepro.papers.names import backbone_title, set_title
from oodrepro.report.advice import advice
from oodrepro.report.boxes import Box, Grid
from oodrepro.report.footnotes import Footnotes
from oodrepro.report.stamps import INDEX, PAGE, is_report_current

_NOT_IN_A_SET = (MISTAKES, ADAPTIVE)
_MOST_COLUMNS = 7


def _is_own_set(negative: str) -> bool:
    return is_image_set(negative) and negative not in SETS


def _main_results(results: Results, asked: Collection[str]) -> list[list[Result]]:
    """By classifier: enough of them to show each method, and each of a user's own.

    Ablations are shown only if they were asked for.
    """
    by_model: dict[tuple[str, str], list[Result]] = {}
    for cell, result in results.by_cell.items():
        plain = is_image_set(cell.negative) or cell.negative in ATTACKS
        wanted = cell.method in asked or method_of(cell).is_main
        if wanted and (plain or cell.negative in _NOT_IN_A_SET):
            by_model.setdefault(cell[:2], []).append(result)
    chosen: list[list[Result]] = []
    shown: set[str] = set()
    for group in sorted(by_model.values(), key=len, reverse=True):
        methods = {result.cell.method for result in group}
        own = any(
            _is_own_set(r.cell.negative) or r.trials[0].provenance.classifier.is_own for r in group
        )
        if own or methods - shown:
            chosen.append(group)
            shown |= methods
    return chosen


def _column_order(negative: str) -> tuple[bool, bool, bool, str]:
    """Real images, then attacks, and the rest if there is room."""
    return negative in _NOT_IN_A_SET, is_noise(negative), negative in ATTACKS, negative


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([title.ljust(widths[0]), *map(str.rjust, entries, widths[1:])])
        for title, *entries in rows
    ]


def _auroc_table(group: list[Result], footnotes: Footnotes) -> list[str]:
    first = group[0].cell
    names = sorted({result.cell.negative for result in group}, key=_column_order)
    own = [name for name in names if _is_own_set(name)]
    negatives = own + [name for name in names if name not in own][:_MOST_COLUMNS]

    def entry(result: Result | None) -> str:
        if result is None:
            return "-"
        on_data = (found for found in result.deviations if found.concerns_data)
        marks = footnotes.mark(found._replace(material=False) for found in on_data)
        return f"{result.values['auroc']:.1f}" + (f" [{','.join(marks)}]" if marks else "")

    rows = [[f"{set_title(first.in_dist)}, {backbone_title(first.backbone)}", *negatives]]
    for method in dict.fromkeys((*METHODS, *(result.cell.method for result in group))):
        if cells := [result.cell for result in group if result.cell.method == method]:
            validation = Counter(sorted(cell.validation for cell in cells)).most_common(1)[0][0]
            row = {r.cell.negative: r for r in group if r.cell[3:] == (method, validation)}
            title = method if validation == "none" else f"{method} ({validation})"
            rows.append([f"  {title}", *(entry(row.get(name)) for name in negatives)])
    return _aligned(rows)


def _evaluation(root: Path, results: Results) -> list[str]:
    """Every method against every negative, the best first, and then what to do."""
    aurocs = {
        (cell.method, cell.negative): f"{result.values['auroc']:.1f}"
        for cell, result in results.by_cell.items()
        if is_plain(cell.negative)
    }
    negatives = image_sets_first({negative for _, negative in aurocs})
    costs = {name: f"{cost:.3g}" for name, cost in results.run.milliseconds.items()}
    ranked = [placing.method for placing in placings(results)]
    rows = [["AUROC (%)", *negatives, "ms per image"]] + [
        [f"  {name}", *(aurocs.get((name, n), "-") for n in negatives), costs.get(name, "-")]
        for name in dict.fromkeys((*ranked, *costs))
    ]
    rates = [["Unwanted images that pass (%)", *(f"at {rate:.0%}" for rate in RATES)]]
    rates += [[f"  {name}", *passing(results, name)] for name in ranked]
    tables = [*_aligned(rows), *(_aligned(rates) if ranked and results.run.passing else ())]
    lines = [*tables, f"Open {root / 'report.html'}.", *advice(results)]
    if ranked and (path := root / VERIFIERS / ranked[0]).is_file():
        code = ranked[0] if ranked[0] in LIBRARY else f"FILE.py:{ranked[0]}"
        own = "" if ranked[0] in METHODS else f" --detector {code}"
        command = f"oodrepro verify {quote(str(path))} IMAGES --model MODEL{own} --out verdicts.csv"
        lines.append(f"To use it: {command}")
    return lines


def _tally_table(counted: list[VerdictTally], tolerance: float) -> list[str]:
    rows = [[f"Within {tolerance:g} points (firm in brackets)", *VERDICTS]]
    for tally in counted:
        every, firm = tally.verdicts, tally.firm_verdicts
        entries = (f"{every[name]}" + f" ({firm[name]})" * (name in JUDGED) for name in VERDICTS)
        rows.append([f"  {tally.title}", *entries])
    return _aligned(rows)


def _counts(numbers: list[tuple[str, bool]], claims: list[tuple[str, bool]]) -> list[str]:
    """From each verdict, and whether it is firm."""
    verdicts, outcomes = (Counter(verdict for verdict, _ in each) for each in (numbers, claims))
    firm, decided = (sum(is_firm for _, is_firm in each) for each in (numbers, claims))
    tally = ", ".join(f"{outcomes[verdict]} {verdict}" for verdict in CLAIM_VERDICTS)
    return [
        f"Of {len(numbers)} published numbers: {sum(verdicts[name] for name in JUDGED)} judged, "
        f"{verdicts[UNTESTED]} {UNTESTED}, {verdicts[NOT_RUN]} {NOT_RUN}.",
        f"Of those judged: {firm} firm, {verdicts[REPRODUCED]} {REPRODUCED}.",
        f"Of {len(claims)} claims: {tally}. Firmly decided: {decided}.",
    ]


def verdict_lines(
    results: Results, comparisons: list[Comparison], claims: list[Finding]
) -> list[str]:
    whole, lines = VerdictTally("All", comparisons), []
    if whole.judged:
        lines += _tally_table([*tallies(comparisons), whole], results.run.tolerance)
    if whole.verdicts[UNTESTED]:
        lines.append("A number is untested if its network fails the accuracy check.")
    numbers = [(row.verdict, row.firm) for row in comparisons]
    return lines + _counts(numbers, [(finding.verdict, finding.firm) for finding in claims])


def report_lines(folder: Path) -> list[str]:
    """The one report's counts, as its files have them."""

    def verdicts(name: str) -> list[tuple[str, bool]]:
        with (folder / name).open(encoding="utf-8", newline="") as file:
            return [(row["verdict"], row["firm"] == "true") for row in csv.DictReader(file)]

    if not is_report_current(folder):
        return [f"For one report of every preset, run: oodrepro report {quote(str(folder))}"]
    counts = []
    if real_presets(folder):
        counts = ["The report, from the best evidence of every preset:"]
        counts += _counts(verdicts("comparison.csv"), verdicts("claims.csv"))
    return [*counts, f"Open {folder / INDEX}."]


def table_text(grid: Grid) -> str:
    def text(box: Box) -> str:
        marks = f" [{','.join(box.marks)}]" * bool(box.marks)
        return box.text + box.after + grid.tail(box) + marks

    groups = [heading.group for heading in grid.headings]
    rows = [groups] * any(groups) + [[heading.title for heading in grid.headings]]
    rows += [list(map(text, row)) for row in grid.printed_rows()]
    return "\n".join([grid.caption, *_aligned(rows), *map(str, grid.notes)])


def summary(
    root: Path,
    asked: Collection[str] = (),
    results: Results | None = None,
    *,
    is_page_current: bool = True,
) -> str:
    """`asked` are the methods that the run's settings name."""
    results = results or results_among_peers(root)
    if not results.run.concerns_papers:
        return "\n".join(_evaluation(root, results))
    footnotes = Footnotes(toy=results.run.toy_data)
    tables = [
        line for group in _main_results(results, asked) for line in _auroc_table(group, footnotes)
    ]
    opening = f"AUROC (%), preset {results.run.preset}" if tables else "No main method was run."
    outputs = f"This preset's page is {root / PAGE}, with the CSV files, tables/ and figures/."
    if not (is_page_current and (root / PAGE).exists()):
        outputs = f"The CSV files are in {root}. The target `report` renders the rest."
    verdicts = verdict_lines(results, compare(results), findings(results))
    notes, warnings = map(str, footnotes.notes()), (f"Warning: {w}" for w in results.warnings)
    folder = root.parent if root.name not in ("", "..") else root / ".."
    report = ["", *report_lines(folder)] if is_real(results.run) else []
    return "\n".join([opening, *tables, *notes, *verdicts, *warnings, outputs, *report])
