"""The board of each classifier, from the measurements."""

from collections import defaultdict
from collections.abc import Collection

from oodrepro.core.cells import CAPTIONER, Cell, is_image_set
from oodrepro.data.catalogue import TOY_NEGATIVES
from oodrepro.evaluation.board import TUNED, Board, Entrant
from oodrepro.evaluation.evidence import best_run, is_real
from oodrepro.evaluation.paired import images_of
from oodrepro.evaluation.results import Result, Results
from oodrepro.evaluation.run import Run
from oodrepro.methods.library import LIBRARY
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import family, method_of
from oodrepro.papers.leaderboard import FAR, GROUPS, NEAR, OTHER, group_of
from oodrepro.papers.names import TOY_NOTE, backbone_title, method_title, set_title

_OURS = {method.name for name in ("feature", "pretrained") for method in family(f"{name}_verifier")}


def is_own_detector(result: Result) -> bool:
    return "code" in result.trials[0].provenance.settings and result.cell.method not in LIBRARY


def row_title(cell: Cell, run: Run) -> str:
    """Tuning on FGSM gives no advantage on other negatives, so it is left to a note."""
    plain = cell._replace(validation="none") if cell.validation == "adversarial" else cell
    usual = method_of(cell).title
    return method_title(plain).replace(usual, run.title("detectors", cell.method) or usual, 1)


def negative_title(name: str, run: Run) -> str:
    # In an evaluation, a user's set may share its name with one of ours, but not its title.
    is_ours = run.concerns_papers or not is_image_set(name)
    return run.title("negatives", name) or (set_title(name) if is_ours else name)


def classifier_title(in_dist: str, backbone: str, run: Run) -> str:
    return f"{set_title(in_dist)}, {run.title('classifiers', backbone) or backbone_title(backbone)}"


def tuning_remarks(cells: Collection[Cell], run: Run) -> tuple[str, ...]:
    tuned = dict.fromkeys(row_title(c, run) for c in cells if c.validation == "adversarial")
    return (f"Tuned on FGSM: {', '.join(tuned)}.",) * bool(tuned)


def _is_one_machine(found: list[Result], run: Run) -> bool:
    """A measurement names its GPU, but not its CPU. Only the benchmark's are shared around."""
    made = (trial.description for result in found for trial in result.trials)
    devices = {(each.environment.device, each.environment.threads) for each in made}
    return len(devices) == 1 and not (devices.pop()[0].startswith("cpu") and is_real(run))


def _entrant(cell: Cell, found: list[Result], run: Run, *, is_timed: bool) -> Entrant:
    method, trials = method_of(cell), [trial for result in found for trial in result.trials]
    applies = {
        TUNED: cell.validation == "ood",
        "O": "encoder" in trials[0].provenance.settings,
        "D": method.name in _OURS and run.concerns_papers,
        "C": method.classifier != PLAIN,
    }
    least = min(filter(None, (trial.description.milliseconds for trial in trials)), default=None)
    return Entrant(
        cell,
        # Its mark says so.
        row_title(cell, run).replace(" (outside data)", ""),
        {r.cell.negative: dict(zip(r.seeds, r.trials, strict=True)) for r in found},
        {r.cell.negative: images_of(r.trials[0]) for r in found},
        "".join(mark for mark in applies if applies[mark]),
        is_own_detector(found[0]),
        run.milliseconds.get(cell.method, least) if is_timed else None,
    )


def _group(cell: Cell, run: Run) -> str | None:
    if (group := group_of(cell)) in (NEAR, FAR) and not run.concerns_papers:
        # A user's set may share its name with one of ours.
        group = OTHER
    return run.groups.get(cell.negative, group)


def _board(cells: list[Cell], results: Results) -> Board:
    run, rows = results.run, defaultdict[Cell, list[Result]](list)
    found = [results.by_cell[cell] for cell in cells if cell in results.by_cell]
    groups: dict[str | None, dict[str, str]] = defaultdict(dict)
    for result in found:
        rows[result.cell._replace(negative="")].append(result)
        negative = result.cell.negative
        groups[_group(result.cell, run)][negative] = negative_title(negative, run)
    is_timed = _is_one_machine(found, run)
    entrants = [_entrant(cell, each, run, is_timed=is_timed) for cell, each in rows.items()]
    remarks = (f"{e.title} {text}." for e in entrants if (text := method_of(e.cell).caution))
    return Board(
        cells[0][:2],
        classifier_title(*cells[0][:2], run),
        {group: groups[group] for group in GROUPS if group in groups},
        entrants,
        run.preset,
        (*[TOY_NOTE] * run.toy_data, *tuning_remarks(rows, run), *remarks),
    )


def boards(
    results: Results, methods: Collection[str] = (), negatives: Collection[str] = ()
) -> list[Board]:
    """The fullest first, each from one preset. `methods` and `negatives` narrow them."""
    run = results.run
    negatives = {*negatives, *(TOY_NEGATIVES.get(n, n) for n in negatives if run.toy_data)}
    by_subject = defaultdict[tuple[str, str], list[Cell]](list)
    for cell in results.by_cell:
        is_main = method_of(cell).is_main and cell.backbone != CAPTIONER
        is_asked = cell.method in methods if methods else is_main
        if is_asked and cell.negative in (negatives or [cell.negative]) and _group(cell, run):
            by_subject[cell[:2]].append(cell)
    made = [_board(cells, best_run(cells, results)) for cells in by_subject.values()]
    return sorted(made, key=lambda board: -len(board.entrants))
