"""Every file of the leaderboard."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from statistics import fmean, pstdev, stdev

from oodrepro.core.cells import Cell
from oodrepro.core.spreadsheets import csv_text
from oodrepro.core.storage import write_text
from oodrepro.evaluation.board import AUROC, MARKS, OVERALL, RANKED, Board, Entrant, Scope
from oodrepro.evaluation.rivals import against_rivals
from oodrepro.papers.leaderboard import LEADERBOARD
from oodrepro.report.leaderboard import groups_grid, name_of, openood_grids, sets_grid
from oodrepro.report.table_forms import CSV_COLUMNS
from oodrepro.report.table_latex import as_latex
from oodrepro.report.table_markdown import as_markdown

FIGURE = (f"figures/{LEADERBOARD}.png", f"figures/{LEADERBOARD}.pdf")
_AGAINST_RIVAL = ("rival", "difference", "difference_low", "difference_high", "p_value")
_HEADER = (
    *(*CSV_COLUMNS, "group", "rank", "marks", "best", "level_with_best"),
    *("title", "preset", "seed_sd", "seed_sd_openood", *_AGAINST_RIVAL),
)

Fields = dict[str, object]


def _spreads(seeds: Collection[float]) -> Fields:
    return {"seed_sd": stdev(seeds), "seed_sd_openood": pstdev(seeds)} if len(seeds) > 1 else {}


def _figures(board: Board, entrant: Entrant, scope: Scope, metric: str) -> Fields:
    if not (found := board.interval(entrant, scope, metric)):
        return {}
    fields: Fields = dict(zip(("value", "ci_low", "ci_high"), found, strict=True))
    fields |= {"negative": scope.negative, "group": scope.group or "overall", "metric": metric}
    fields["marks"] = "; ".join(MARKS[m] for m in entrant.marks + board.marks(entrant, scope))
    fields |= _spreads(board.by_seed(entrant, scope, metric).values())
    if not scope.negative:
        fields["best"] = entrant in board.best(scope, metric)
        fields["level_with_best"] = board.is_level(entrant, scope) if metric == AUROC else None
    return fields


def _rows(board: Board, printed: Mapping[tuple[Cell, str], float]) -> Iterator[Fields]:
    """A mean has no negative."""
    scopes = [
        OVERALL,
        *(Scope(g, name) for g, sets in board.groups.items() for name in ("", *sets)),
    ]
    compared = {d.entrant: (d.rival.title, *d.difference, d.p_value) for d in against_rivals(board)}
    for entrant, rank in board.ranks.items():
        row = entrant.cell._asdict() | {
            "rank": rank,
            "title": entrant.title,
            "preset": board.preset,
        }
        for scope, metric in ((scope, metric) for scope in scopes for metric in RANKED):
            if fields := _figures(board, entrant, scope, metric):
                cell = entrant.cell._replace(negative=scope.negative)
                if (scope, metric) == (OVERALL, AUROC):
                    fields |= dict(zip(_AGAINST_RIVAL, compared.get(entrant, ()), strict=False))
                yield row | fields | {"published": printed.get((cell, metric))}
        if seeds := entrant.accuracies:
            yield row | {"metric": "test_accuracy", "value": fmean(seeds), **_spreads(seeds)}
        if entrant.milliseconds:
            marks = "; ".join(MARKS[mark] for mark in entrant.marks)
            yield row | {"metric": "milliseconds", "value": entrant.milliseconds, "marks": marks}


def write_leaderboard(
    root: Path, boards: list[Board], printed: Mapping[tuple[Cell, str], float]
) -> list[str]:
    """Returns the files. The figure shows the first board with a row of the user's, if any has."""
    # A table's job is spared the second that matplotlib takes to import.
    from oodrepro.report.figures import standings
    from oodrepro.report.figures.draw import save

    rows = (map(row.get, _HEADER) for board in boards for row in _rows(board, printed))
    forms = {f"tables/{LEADERBOARD}.csv": csv_text([_HEADER, *rows])}
    views = {
        LEADERBOARD: [groups_grid(board) for board in boards],
        f"{LEADERBOARD}_openood": [grid for board in boards for grid in openood_grids(board)],
        **{name_of(board): [sets_grid(board)] for board in boards},
    }
    for name, grids in views.items():
        forms[f"tables/{name}.md"] = "\n".join(map(as_markdown, grids))
        forms[f"tables/{name}.tex"] = "\n".join(as_latex(grid, most_pages=1) for grid in grids)
    for name, text in forms.items():
        write_text(root / name, text)
    drawn = max(boards, key=lambda board: any(entrant.is_own for entrant in board.entrants))
    save(lambda: standings.compose(drawn), [root / name for name in FIGURE])
    return [*forms, *FIGURE]
