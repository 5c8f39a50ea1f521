"""A board's overall scores with their intervals, and each group's mean."""

from textwrap import fill

import numpy as np
from matplotlib.figure import Figure

from oodrepro.evaluation.board import MARKS, OVERALL, Board, Scope
from oodrepro.papers.leaderboard import GROUPS
from oodrepro.report.figures.sheet import COLOURS, RED, finish


def compose(board: Board) -> Figure:
    found = {e: ends for e in board.ranks if (ends := board.interval(e, OVERALL))}
    page = Figure((6.5, 1.7 + 0.16 * len(found)), layout="constrained")
    axes = page.subplots()
    preset = f" (preset {board.preset})" * bool(board.preset)
    page.suptitle(f"Leaderboard: {board.title}{preset}", size=11, parse_math=False)
    rows, colours = range(len(found)), [RED if entrant.is_own else "0.15" for entrant in found]
    marks = [entrant.marks + board.marks(entrant, OVERALL) for entrant in found]
    if found:
        values, low, high = zip(*found.values(), strict=True)
        axes.hlines(rows, low, high, colours, linewidth=1.2)
        axes.scatter(values, rows, 14, colours, zorder=3, label="Overall, with its 95% interval")
        groups = board.main_groups if board.main_groups[1:] else []
        for group, colour, marker in zip(groups, COLOURS, "<>^", strict=False):
            means = [board.value(entrant, Scope(group)) for entrant in found]
            axes.plot(
                np.array(means, float),
                rows,
                marker,
                color=colour,
                markersize=3.5,
                label=GROUPS[group],
            )
        titles = (e.title + f" [{m}]" * bool(m) for e, m in zip(found, marks, strict=True))
        axes.set_yticks(rows, titles, size=7.5, parse_math=False)
        for label, colour in zip(axes.get_yticklabels(), colours, strict=True):
            label.set_color(colour)
        axes.set(xlabel="AUROC (%)", ylim=(len(found) - 0.3, -0.7))
        axes.grid(color="0.92")
        axes.set_axisbelow(True)
        used = (f"[{mark}] {text}" for mark, text in MARKS.items() if mark in "".join(marks))
        note = fill("; ".join(used), 110)
        page.legend(loc="outside lower center", ncols=4, title=note, title_fontsize=7.5)
    finish(axes, legend=False)
    return page
