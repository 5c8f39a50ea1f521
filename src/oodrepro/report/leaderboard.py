"""The leaderboard as a table for each classifier, and as rows for a program."""

from collections.abc import Iterator

from oodrepro.core.spreadsheets import csv_text
from oodrepro.evaluation.leaderboard import (
    AUROC,
    ELSEWHERE,
    FPR,
    MARKS,
    OPENOOD_FPR,
    RANKED,
    Board,
    Entrant,
)
from oodrepro.evaluation.results import Results
from oodrepro.papers.leaderboard import GROUPS, LEADERBOARD
from oodrepro.papers.names import backbone_title, set_title
from oodrepro.papers.registry import published
from oodrepro.papers.table import DASH
from oodrepro.report.boxes import Box, Grid, Heading
from oodrepro.report.footnotes import Note
from oodrepro.report.table_forms import CSV_COLUMNS
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown

LEVEL, APART = "=", "I"
CONVENTIONS = {
    FPR: "FPR is the share of negatives that pass when 95% of good images do.",
    OPENOOD_FPR: "FPR is OpenOOD's: the share of good images lost to catch 95% of negatives.",
}


def board_title(board: Board) -> str:
    return f"{set_title(board.subject[0])}, {backbone_title(board.subject[1])}"


def board_notes(board: Board, results: Results) -> list[Note]:
    def title(name: str) -> str:
        return name if name in results.run.groups else set_title(name)

    sets = (f"{GROUPS[g]}: {', '.join(map(title, names))}." for g, names in board.groups.items())
    used = {mark for entrant in board.entrants for mark in entrant.marks}
    apart = any(group in e.elsewhere for e in board.entrants for group, _ in e.means)
    return [
        Note("", " ".join(["Means, with 95% intervals. A row that lacks a set has none.", *sets])),
        Note(
            "", "Rows are sorted by AUROC on the sets of images. Bold is the best without a mark."
        ),
        *[Note(LEVEL, "Cannot be told from the best.")] * any(e.level for e in board.entrants),
        *(Note(mark, f"{text.capitalize()}.") for mark, text in MARKS.items() if mark in used),
        *[Note(APART, f"{ELSEWHERE.capitalize()}.")] * apart,
    ]


def marks_of(entrant: Entrant, group: str, metric: str) -> tuple[str, ...]:
    is_level = metric == AUROC and group in entrant.level
    return (LEVEL,) * is_level + (APART,) * (group in entrant.elsewhere)


def _mean(entrant: Entrant, group: str, metric: str) -> Box:
    if not (mean := entrant.means.get((group, metric))):
        return Box(DASH)
    marks = marks_of(entrant, group, metric)
    after, is_best = f" [{mean.low:.1f}, {mean.high:.1f}]", (group, metric) in entrant.best
    return Box(f"{mean.value:.1f}", marks, after=after, best=is_best)


def board_grid(board: Board, results: Results, fpr: str = FPR) -> Grid:
    titles = {AUROC: "AUROC", fpr: "FPR at 95% TPR"}
    columns = [(group, metric) for group in board.groups for metric in titles]
    headings = [Heading(GROUPS[group], titles[metric], numeric=True) for group, metric in columns]
    rows = [
        [
            Box(entrant.title, tuple(entrant.marks)),
            *(_mean(entrant, *column) for column in columns),
            Box(f"{entrant.milliseconds:.3g}" if entrant.milliseconds else DASH),
        ]
        for entrant in board.entrants
    ]
    return Grid(
        "_".join((LEADERBOARD, *board.subject)),
        f"Leaderboard: {board_title(board)}, as percentages (preset {results.run.preset}).",
        [Heading("", "Method", numeric=False), *headings, Heading("", "ms an image", numeric=True)],
        rows,
        [Note("", CONVENTIONS[fpr]), *board_notes(board, results)],
    )


def _csv_rows(board: Board, results: Results) -> Iterator[tuple[object, ...]]:
    """A group's mean has no negative."""
    printed = {
        (n.cell, n.metric): n.value for n in published()[::-1] if results.run.concerns_papers
    }
    for rank, entrant in enumerate(board.entrants, 1):
        cell, marks = entrant.cell, [MARKS[mark] for mark in entrant.marks]
        for group, negatives in board.groups.items():
            about = rank, "; ".join(marks + [ELSEWHERE] * (group in entrant.elsewhere))
            for metric in RANKED:
                if mean := entrant.means.get((group, metric)):
                    is_best = (group, metric) in entrant.best
                    level = (is_best or group in entrant.level) if metric == AUROC else None
                    yield *cell, metric, *mean, None, group, *about, is_best, level
                for result in filter(None, map(entrant.results.get, negatives)):
                    figures = (*result.interval(metric), printed.get((result.cell, metric)))
                    yield *result.cell, metric, *figures, group, *about, None, None
        if entrant.milliseconds:
            yield (
                *cell,
                "milliseconds",
                entrant.milliseconds,
                *[None] * 4,
                rank,
                "; ".join(marks),
                None,
                None,
            )


def leaderboard_forms(boards: list[Board], results: Results) -> dict[str, str]:
    """Each file's text, by its path under the results folder."""
    header = (*CSV_COLUMNS, "group", "rank", "marks", "best", "level_with_best")
    rows = (row for board in boards for row in _csv_rows(board, results))
    forms = {f"tables/{LEADERBOARD}.csv": csv_text([header, *rows])}
    for suffix, fpr in (("", FPR), ("_openood", OPENOOD_FPR)):
        grids = [board_grid(board, results, fpr) for board in boards]
        for ending, write in (("md", as_markdown), ("tex", as_latex)):
            forms[f"tables/{LEADERBOARD}{suffix}.{ending}"] = "\n".join(map(write, grids))
    return forms
