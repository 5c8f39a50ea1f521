"""The board of each classifier, with those of a user's losses beside it, from the measurements."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from oodrepro.core.cells import CAPTIONER, Cell, architecture_of, is_image_set, loss_of
from oodrepro.data.catalogue import TOY_NEGATIVES
from oodrepro.evaluation.board import TUNED, Board, Entrant
from oodrepro.evaluation.evidence import best_run, is_real
from oodrepro.evaluation.paired import images_of
from oodrepro.evaluation.results import Result, Results
from oodrepro.evaluation.run import Run
from oodrepro.measurements import CHOSEN
from oodrepro.methods.library import LIBRARY
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import METHODS, family, method_of
from oodrepro.papers.leaderboard import FAR, GROUPS, NEAR, OTHER, group_of, share_pictures
from oodrepro.papers.names import TOY_NOTE, backbone_title, method_title, set_title

_OURS = {method.name for name in ("feature", "pretrained") for method in family(f"{name}_verifier")}


def is_own_detector(result: Result) -> bool:
    return "code" in result.trials[0].provenance.settings and result.cell.method not in LIBRARY


def row_title(cell: Cell, run: Run) -> str:
    """Tuning on FGSM gives no advantage on other negatives, so it is left to a note."""
    plain = cell._replace(validation="none") if cell.validation == "adversarial" else cell
    usual = method_of(cell).title
    if name := cell.tuning_set():
        return (
            f"{run.title('detectors', cell.method) or usual} (tuned on {negative_title(name, run)})"
        )
    return method_title(plain).replace(usual, run.title("detectors", cell.method) or usual, 1)


def chosen_values(found: Iterable[Result]) -> str:
    """What a search chose for a row, as in ", k=10". Seeds that differ read as ", k=10/50"."""
    values = defaultdict[str, dict[str, None]](dict)
    for trial in (trial for result in found for trial in result.trials):
        for name, value in trial.description.details.get(CHOSEN, {}).items():
            values[name][str(value)] = None
    return "".join(f", {name}={'/'.join(each)}" for name, each in values.items())


def _loss_title(cell: Cell, run: Run) -> str:
    loss = loss_of(cell.backbone)
    return run.title("losses", loss) or loss or METHODS[PLAIN].title


def negative_title(name: str, run: Run) -> str:
    # In an evaluation, a user's set may share its name with one of ours, but not its title.
    is_ours = run.concerns_papers or not is_image_set(name)
    return run.title("negatives", name) or (set_title(name) if is_ours else name)


def classifier_title(in_dist: str, backbone: str, run: Run) -> str:
    title = run.title("classifiers", backbone) or backbone_title(backbone)
    if loss := run.title("losses", loss_of(backbone)):
        title = title.removesuffix(loss_of(backbone)) + loss
    return f"{set_title(in_dist)}, {title}"


def tuning_remarks(cells: Collection[Cell], run: Run) -> tuple[str, ...]:
    tuned = dict.fromkeys(row_title(c, run) for c in cells if c.validation == "adversarial")
    return (f"Tuned on FGSM: {', '.join(tuned)}.",) * bool(tuned)


def _is_one_machine(found: list[Result], run: Run) -> bool:
    """A measurement names its GPU, but not its CPU. Only the benchmark's are shared around."""
    made = (trial.description for result in found for trial in result.trials)
    devices = {(each.environment.device, each.environment.threads) for each in made}
    return len(devices) == 1 and not (devices.pop()[0].startswith("cpu") and is_real(run))


def _entrant(
    cell: Cell, found: list[Result], run: Run, *, is_timed: bool, has_losses: bool
) -> Entrant:
    method, trials = method_of(cell), [trial for result in found for trial in result.trials]
    applies = {
        TUNED: cell.validation == "ood",
        "O": "encoder" in trials[0].provenance.settings,
        "D": method.name in _OURS and run.concerns_papers,
        "C": method.classifier != PLAIN,
    }
    least = min(filter(None, (trial.description.milliseconds for trial in trials)), default=None)
    # Its mark says so.
    title = row_title(cell, run).replace(" (outside data)", "") + chosen_values(found)
    accuracies = [trial.accuracy for trial in found[0].trials if trial.accuracy is not None]
    return Entrant(
        cell,
        f"{_loss_title(cell, run)} + {title}" if has_losses and not applies["C"] else title,
        {r.cell.negative: dict(zip(r.seeds, r.trials, strict=True)) for r in found},
        {r.cell.negative: images_of(r.trials[0]) for r in found},
        "".join(mark for mark in applies if applies[mark]),
        is_own_detector(found[0]) or bool(loss_of(cell.backbone)),
        run.milliseconds.get(cell.method, least) if is_timed else None,
        accuracies if has_losses else (),
    )


def _group(cell: Cell, run: Run) -> str | None:
    if (group := group_of(cell)) in (NEAR, FAR) and not run.concerns_papers:
        # A user's set may share its name with one of ours.
        group = OTHER
    return run.groups.get(cell.negative, group)


def _board(subject: tuple[str, str], cells: list[Cell], results: Results) -> Board:
    run, rows = results.run, defaultdict[Cell, list[Result]](list)
    found = [results.by_cell[cell] for cell in cells if cell in results.by_cell]
    tuning = dict.fromkeys(filter(None, (result.cell.tuning_set() for result in found)))
    # In an evaluation, a user's set may share its name with one of ours, but not its pictures.
    if run.concerns_papers:
        tested = (r for r in found if not any(share_pictures(r.cell.negative, n) for n in tuning))
        found = list(tested) or found
    groups: dict[str | None, dict[str, str]] = defaultdict(dict)
    for result in found:
        rows[result.cell._replace(negative="")].append(result)
        negative = result.cell.negative
        groups[_group(result.cell, run)][negative] = negative_title(negative, run)
    is_timed, has_losses = _is_one_machine(found, run), any(loss_of(c.backbone) for c in rows)
    entrants = [
        _entrant(cell, each, run, is_timed=is_timed, has_losses=has_losses)
        for cell, each in rows.items()
    ]
    remarks = [
        f"{negative_title(n, run)} was used for tuning, so no row is tested on it." for n in tuning
    ]
    remarks += [f"{e.title} {text}." for e in entrants if (text := method_of(e.cell).caution)]
    return Board(
        subject,
        classifier_title(*subject, run),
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
            by_subject[cell.in_dist, architecture_of(cell.backbone)].append(cell)
    made = [_board(key, cells, best_run(cells, results)) for key, cells in by_subject.items()]
    return sorted(made, key=lambda board: -len(board.entrants))
