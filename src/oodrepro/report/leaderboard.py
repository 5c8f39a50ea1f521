"""A board as tables: one for a paper, one of its groups, and two in OpenOOD's manner."""

import re
from collections.abc import Iterable
from statistics import fmean, pstdev, stdev
from typing import NamedTuple

from oodrepro.evaluation.board import AUROC, FPR, MARKS, OPENOOD_FPR, OVERALL, Board, Entrant, Scope
from oodrepro.evaluation.rivals import AgainstRival, against_rivals
from oodrepro.papers.leaderboard import GROUPS, LEADERBOARD
from oodrepro.papers.table import DASH
from oodrepro.report.boxes import Box, Grid, Heading
from oodrepro.report.footnotes import Note, sentence

LEVEL = "="
CONVENTIONS = {
    FPR: "FPR is the share of negatives accepted when 95% of in-distribution images are accepted.",
    OPENOOD_FPR: (
        "FPR follows OpenOOD: it is the share of in-distribution images rejected when 95% of "
        "negatives are rejected."
    ),
}


class BoardColumn(NamedTuple):
    group: str
    title: str
    scope: Scope
    metric: str = AUROC


_OVERALL = BoardColumn("", "Overall AUROC", OVERALL)


def name_of(board: Board) -> str:
    return re.sub(r"\W", "_", "_".join((LEADERBOARD, *board.subject)))


def entry(
    board: Board, entrant: Entrant, scope: Scope, metric: str, *, openood: bool = False
) -> Box:
    """OpenOOD prints two decimals, and divides by n for the standard deviation."""
    if (value := board.value(entrant, scope, metric)) is None:
        return Box(DASH)
    form, seeds = f"{{:.{1 + openood}f}}".format, board.by_seed(entrant, scope, metric)
    is_best = entrant in board.best(scope, metric) and len(board.entrants) > 1
    is_tested = metric == AUROC and not scope.negative and entrant not in board.best(scope)
    marks = board.marks(entrant, scope) + LEVEL * (is_tested and board.is_level(entrant, scope))
    spread = form((pstdev if openood else stdev)(seeds.values())) if len(seeds) > 1 else ""
    ends = board.interval(entrant, scope, metric) if scope == OVERALL else None
    after = f" [{form(ends.low)}, {form(ends.high)}]" if ends else ""
    return Box(form(value), tuple(marks), spread=spread, after=after, best=is_best)


def accuracy(entrant: Entrant, *, openood: bool = False) -> Box:
    if not (seeds := entrant.accuracies):
        return Box(DASH)
    form = f"{{:.{1 + openood}f}}".format
    spread = form((pstdev if openood else stdev)(seeds)) if len(seeds) > 1 else ""
    return Box(form(fmean(seeds)), spread=spread)


def _difference_title(pair: AgainstRival) -> str:
    p_value = "p < 0.001" if pair.p_value < 0.001 else f"p = {pair.p_value:.3f}"
    return f"{pair.entrant.title} minus {pair.rival.title} ({p_value})"


def _difference_row(board: Board, pair: AgainstRival, columns: list[BoardColumn]) -> list[Box]:
    boxes = [Box(""), Box(_difference_title(pair))]
    if board.has_accuracies:
        ours, theirs = pair.entrant.accuracies, pair.rival.accuracies
        boxes.append(Box(f"{fmean(ours) - fmean(theirs):+z.1f}" if ours and theirs else DASH))
    _, low, high = pair.difference
    for *_, scope, metric in columns:
        found = board.difference(pair.entrant, pair.rival, scope, metric)
        after = f" [{low:z.1f}, {high:z.1f}]" * (scope == OVERALL)
        boxes.append(Box(f"{found[0]:+z.1f}", after=after) if found else Box(DASH))
    return boxes


def _notes(
    board: Board, boxes: list[Box], compared: list[AgainstRival], *, openood: bool
) -> list[Note]:
    sets = (
        f"{GROUPS[g]}: {', '.join(board.groups[g][n] for n in each)}"
        for g, each in board.deciding.items()
    )
    over = "the mean of the groups' means" if len(board.deciding) > 1 else "the mean"
    divisor = "n, as OpenOOD does" if openood else "n - 1"
    legend = {
        f"Rows are ranked by the overall AUROC: {over} ({'; '.join(sets)}).": True,
        "Its 95% interval is over test images.": any(box.after for box in boxes),
        "A row that lacks one of these sets has no rank.": None in board.ranks.values(),
        "Bold is the best of the rows that carry no letter.": any(box.best for box in boxes),
        f"± is the standard deviation over n seeds, dividing by {divisor}.": any(
            box.spread for box in boxes
        ),
    }
    used = {mark for box in boxes for mark in box.marks}
    meanings = {LEVEL: "not significantly different from the row in bold"} | MARKS
    notes = [Note("", text) for text in legend if legend[text]]
    notes += [Note(mark, sentence(text)) for mark, text in meanings.items() if mark in used]
    if compared:
        text = (
            "Each of your rows is compared with its best rival, paired on the same images. "
            "The two-sided p-value counts the spread between seeds too, if there are several, "
            f"and is adjusted for {compared[0].comparisons} comparisons with rivals (Holm)."
        )
        notes.append(Note("", text.replace(" 1 comparisons", " 1 comparison")))
    return notes + [Note("", remark) for remark in board.remarks]


def _grid(
    board: Board,
    suffix: str,
    subject: str,
    columns: list[BoardColumn],
    *,
    openood: bool = False,
    timed: bool = False,
) -> Grid:
    rows, empty, compared = [], [], [] if openood else against_rivals(board)
    for entrant, rank in board.ranks.items():
        boxes = [entry(board, entrant, *column[2:], openood=openood) for column in columns]
        if all(box.text == DASH for box in boxes):
            empty.append(entrant.title)
            continue
        boxes[:0] = [accuracy(entrant, openood=openood)] * board.has_accuracies
        boxes += [Box(f"{entrant.milliseconds:.3g}" if entrant.milliseconds else DASH)] * timed
        rows.append([Box(str(rank or "")), Box(entrant.title, tuple(entrant.marks)), *boxes])
    rows += [_difference_row(board, pair, columns) + [Box(DASH)] * timed for pair in compared]
    headings = [Heading("", title, numeric=False) for title in ("#", "Method")]
    headings += [Heading("", "Accuracy", numeric=True)] * board.has_accuracies
    headings += [Heading(column.group, column.title, numeric=True) for column in columns]
    headings += [Heading("", "ms per image", numeric=True)] * timed
    notes = [
        Note("", text) for m, text in CONVENTIONS.items() if any(c.metric == m for c in columns)
    ]
    notes += _notes(board, [box for row in rows for box in row], compared, openood=openood)
    notes += [Note("", f"No value in these columns: {'; '.join(empty)}.")] * bool(empty)
    preset = f" (preset {board.preset})" * bool(board.preset)
    caption = f"Leaderboard: {board.title}. {subject}, as percentages{preset}."
    return Grid(name_of(board) + suffix, caption, headings, rows, notes)


def _sets(board: Board, groups: Iterable[str], metric: str = AUROC) -> list[BoardColumn]:
    # The notes have each set's whole title.
    sets = [(group, name, title) for group in groups for name, title in board.groups[group].items()]
    short = [re.sub(r" \((resize|smooth)\)$", "", title) for *_, title in sets]
    return [
        BoardColumn(
            GROUPS[group], brief if short.count(brief) == 1 else title, Scope(group, name), metric
        )
        for (group, name, title), brief in zip(sets, short, strict=True)
    ]


def page_notes(board: Board) -> list[Note]:
    """The page has a table of its own, with no rows for the differences."""
    scopes, compared = [OVERALL, *map(Scope, board.groups)], against_rivals(board)
    boxes = [entry(board, each, scope, AUROC) for each in board.entrants for scope in scopes]
    boxes += [Box("", tuple(each.marks)) for each in board.entrants]
    lines = (
        "{}: {:+z.1f} [{:z.1f}, {:z.1f}].".format(_difference_title(d), *d.difference)
        for d in compared
    )
    return [*(Note("", line) for line in lines), *_notes(board, boxes, compared, openood=False)]


def sets_grid(board: Board) -> Grid:
    """The table that a paper prints."""
    return _grid(board, "", "AUROC on each set", [_OVERALL, *_sets(board, board.main_groups)])


def groups_grid(board: Board) -> Grid:
    titles = {AUROC: "AUROC", FPR: "FPR"}
    columns = [BoardColumn(GROUPS[g], titles[m], Scope(g), m) for g in board.groups for m in titles]
    subject = "Mean AUROC and FPR at 95% TPR of each group"
    return _grid(board, "_groups", subject, [_OVERALL, *columns], timed=board.is_timed)


def openood_grids(board: Board) -> list[Grid]:
    grids = []
    for metric, title in ((AUROC, "AUROC"), (OPENOOD_FPR, "FPR at 95% TPR")):
        columns = []
        for group, sets in board.groups.items():
            columns += _sets(board, [group], metric) * (
                group in board.main_groups or len(sets) == 1
            )
            columns += [BoardColumn(GROUPS[group], "Mean", Scope(group), metric)] * (len(sets) > 1)
        subject = f"{title} as OpenOOD prints it"
        grids.append(_grid(board, f"_openood_{metric}", subject, columns, openood=True))
    return grids
