"""A table as LaTeX. It needs the package booktabs."""

import re
from collections.abc import Iterable
from itertools import groupby

from oodrepro.report.boxes import Box, Grid, Rows
from oodrepro.report.footnotes import INDICATIVE, Note
from oodrepro.report.table_layout import GAP, LEADING, TableLayout, fitted

_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "\N{EN DASH}": "--",
        "\N{MINUS SIGN}": "$-$",
        "\N{DAGGER}": r"\dag{}",
        "\N{DOUBLE DAGGER}": r"\ddag{}",
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _marks(marks: Iterable[str]) -> str:
    """A star is high already. The others must not push the lines apart."""
    return "".join(
        "{*}" if mark == INDICATIVE else rf"\smash{{\textsuperscript{{{escape(mark)}}}}}"
        for mark in marks
        if mark
    )


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _across(count: int, text: str) -> str:
    return rf"\multicolumn{{{count}}}{{l}}{{{text}}}"


def _wrapped(text: str, width: float, at: str = "b") -> str:
    return rf"\parbox[{at}]{{{width:.1f}pt}}{{\raggedright\strut {text}\strut}}"


def _head(layout: TableLayout) -> list[str]:
    """Each column of the table is two of LaTeX's: a number, and what follows it."""
    headings = [layout.grid.headings[column] for column in layout.columns]
    lines = []
    for level in range(max(len(heading.group.splitlines()) for heading in headings)):
        names = [heading.group.split("\n")[: level + 1] for heading in headings]
        cells, rules, first = [], [], 0
        for name, members in groupby(names):
            last, text = first + len(list(members)), "".join(name[level:])
            width = sum(layout.widths[first:last]) + GAP * (last - first - 1)
            cells.append(_across(2 * (last - first), _wrapped(escape(text), width)))
            rules += [rf"\cmidrule(l{{1.5pt}}r{{1.5pt}}){{{2 * first + 1}-{2 * last}}}"] * bool(
                text
            )
            first = last
        lines += [_line(cells), " ".join(rules)]
    titles = zip(headings, layout.widths, strict=True)
    return [*lines, _line(_across(2, _wrapped(escape(h.title), width)) for h, width in titles)]


def _row(layout: TableLayout, row: list[Box]) -> list[str]:
    cells, beneath = [], []
    for column, width in zip(layout.columns, layout.widths, strict=True):
        box, tail = row[column], escape(layout.grid.tail(row[column]).replace("± ", "±"))
        text = rf"\textbf{{{escape(box.text)}}}" if box.best else escape(box.text)
        after = filter(None, (escape(box.after), tail * (layout.tails == "beside")))
        if layout.grid.headings[column].numeric:
            cells.append(f"{text} & " + "~".join([_marks(box.marks), *after]))
        else:
            cells.append(_across(2, _wrapped(text + _marks(box.marks), width, "t")))
        beneath.append(_across(2, rf"\rlap{{{tail}}}" * bool(tail)))
    return [_line(cells), *[_line(beneath)] * layout.has_second_line(row)]


def _tabular(layout: TableLayout, rows: Rows) -> list[str]:
    count = len(layout.columns)
    kinds = "r@{}l" * count
    lines = [rf"\begin{{tabular}}{{{kinds}}}", r"\toprule", *_head(layout), r"\midrule"]
    for index, (title, block) in enumerate(groupby(rows, layout.block_title)):
        lines += [r"\addlinespace[1.4pt]"] * bool(index)
        lines += [_line([_across(2 * count, rf"\emph{{{escape(title)}}}")])] * bool(title)
        lines += [line for row in block for line in _row(layout, row)]
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def as_latex(grid: Grid, most_pages: int = 2) -> str:
    """What is too wide or too long for a page goes on in further floats, and is never scaled."""
    parts, label = fitted(grid, most_pages), re.sub(r"\W", "_", grid.name)
    notes = parts[0].grid.notes
    if parts[0].tails == "left out":
        notes = [note for note in notes if not note.text.startswith(("±", "[ ]"))]
        notes.append(Note("", "The CSV has the intervals and the spread between seeds."))
    floats = [_tabular(part, rows) for part in parts for rows in part.pages]
    floats[-1] += [r"\par\smallskip\raggedright", *(_marks([m]) + escape(t) for m, t in notes)]
    size = rf"\fontsize{{{parts[0].size}}}{{{LEADING[parts[0].size]}}}\selectfont"
    lines = [r"% Needs \usepackage{booktabs}."]
    for index, body in enumerate(floats):
        caption = rf"\caption{{{escape(grid.caption)}}}\label{{tab:{label}}}\smallskip"
        continued = rf"\footnotesize Table~\ref{{tab:{label}}}, continued.\par\smallskip"
        lines += [r"\begin{table}[!htbp]", r"\centering", continued if index else caption]
        lines += [rf"{size}\setlength{{\tabcolsep}}{{{GAP / 2:g}pt}}", *body, r"\end{table}"]
    return "\n".join(lines) + "\n"
