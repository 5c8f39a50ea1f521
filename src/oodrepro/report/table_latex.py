"""A table as LaTeX. It needs the package booktabs."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, takewhile

from oodrepro.report.boxes import OURS, Box, Heading, Span
from oodrepro.report.footnotes import DAGGER
from oodrepro.report.grid import Grid

# In points, for the class `article` at the size of a footnote.
_PAGE_WIDTH, _GAP, _DIGIT, _LETTER = 340, 6, 4.2, 5
_PAGE_LINES, _LABELS = 34, 3
# In characters.
_ALL_LABELS, _LONGEST_NUMBER, _NOTES_BESIDE_A_TABLE = 33, 26, 700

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
        # At the start of a row, these would be read as arguments of the line break before it.
        "[": "{[}",
        "*": "{*}",
    }
)


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _raised(marks: Iterable[str]) -> str:
    joined = ",".join(marks).replace(DAGGER, r"\dag")
    return rf"\raisebox{{0.6ex}}{{\scriptsize {joined}}}" if joined else ""


def _span(span: Span, grid: Grid) -> str:
    text = rf"\textbf{{{span.text}}}" if span.best else escape(span.text)
    tail = escape(grid.tail(span))
    return text + (rf" {{\scriptsize {tail}}}" if tail else "") + _raised(span.marks)


def _length(box: Box, grid: Grid) -> int:
    return len(" / ".join(s.text + grid.tail(s) + ",".join(s.marks) for s in box.spans))


def _longest(grid: Grid, column: int) -> int:
    """The characters that a line of this column holds."""
    if grid.headings[column].numeric:
        return _LONGEST_NUMBER
    return _ALL_LABELS // min(_LABELS, sum(not heading.numeric for heading in grid.headings))


def _widths(grid: Grid) -> list[float]:
    """In points. Headings wrap, as do long entries."""
    widths = []
    for column, (group, title, numeric) in enumerate(grid.headings):
        # A paper's value shares its group's heading with ours.
        words = f"{'' if grid.headings[column - 1].title == OURS else group} {title}".split()
        longest = min(max(_length(row[column], grid) for row in grid.rows), _longest(grid, column))
        word = min(max(map(len, words), default=0), _longest(grid, column))
        widths.append(max((_DIGIT if numeric else _LETTER) * longest, _LETTER * word))
    return widths


def _parts(grid: Grid, widths: list[float]) -> list[list[int]]:
    """Runs of columns that fit a page, each after the labels. Ours stays beside the paper's."""
    labels = list(takewhile(lambda i: not grid.headings[i].numeric, range(len(widths))))[:_LABELS]
    parts = [labels.copy()]
    for column in range(len(labels), len(widths)):
        beside = [column + 1] * (grid.headings[column].title == OURS)
        needed = sum(widths[i] + _GAP for i in (*parts[-1], column, *beside))
        if needed > _PAGE_WIDTH and parts[-1] != labels and grid.headings[column - 1].title != OURS:
            parts.append(labels.copy())
        parts[-1].append(column)
    return parts


def _wrapped(text: str, width: float, side: str, at: str = "b") -> str:
    return rf"\parbox[{at}]{{{width:.0f}pt}}{{\{side} {text}\strut}}" if text else ""


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _head(headings: list[Heading], widths: list[float]) -> list[str]:
    groups, rules, first = [], [], 0
    for group, members in groupby(headings, key=lambda heading: heading.group):
        count = len(list(members))
        width = sum(widths[first : first + count]) + _GAP * (count - 1)
        text = _wrapped(r"\\".join(map(escape, group.split("\n"))), width, "centering")
        groups.append(rf"\multicolumn{{{count}}}{{c}}{{{text}}}")
        rules += [rf"\cmidrule(lr){{{first + 1}-{first + count}}}"] * bool(group)
        first += count
    titles = (
        _wrapped(escape(heading.title), width, "raggedleft" if heading.numeric else "raggedright")
        for heading, width in zip(headings, widths, strict=True)
    )
    return [*([_line(groups), " ".join(rules)] if rules else []), _line(titles)]


def _tabular(grid: Grid, columns: list[int], widths: list[float]) -> list[str]:
    def entry(box: Box, column: int) -> str:
        text = " / ".join(_span(span, grid) for span in box.spans)
        is_long = _length(box, grid) > _longest(grid, column)
        return _wrapped(text, widths[column], "raggedright", "t") if is_long else text

    headings, rows = [grid.headings[column] for column in columns], grid.printed_rows()
    lines = [
        rf"\begin{{tabular}}{{{''.join('r' if each.numeric else 'l' for each in headings)}}}",
        r"\toprule",
        *_head(headings, [widths[column] for column in columns]),
    ]
    blocks = any(not row[0].spans for row in rows)
    for index, row in enumerate(rows):
        lines += [r"\midrule"] * bool(index == 0 or (blocks and row[0].spans))
        lines.append(_line(entry(row[column], column) for column in columns))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _pages(grid: Grid) -> list[Grid]:
    pages, lines = [list[list[Box]]()], 0
    for row, printed in zip(grid.rows, grid.printed_rows(), strict=True):
        height = max(1, *(-(-_length(b, grid) // _longest(grid, i)) for i, b in enumerate(printed)))
        if (lines := lines + height) > _PAGE_LINES:
            pages, lines = [*pages, []], height
        pages[-1].append(row)
    return [replace(grid, rows=rows) for rows in pages]


def as_latex(grid: Grid) -> str:
    """What is too wide or too long for a page goes on in further floats, and is never shrunk."""
    widths, label = _widths(grid), re.sub(r"\W", "_", grid.name)
    floats = [
        _tabular(page, part, widths) for part in _parts(grid, widths) for page in _pages(grid)
    ]
    notes = [rf"{_raised([mark])}{escape(text)}\par" for mark, text in grid.notes]
    if sum(map(len, notes)) > _NOTES_BESIDE_A_TABLE:
        floats.append([])
    floats[-1] += [r"\par\smallskip\raggedright", *notes]
    lines = [r"% Needs \usepackage{booktabs}."]
    for index, body in enumerate(floats):
        caption = rf"\caption{{{escape(grid.caption)}}}\label{{tab:{label}}}"
        continued = rf"Table~\ref{{tab:{label}}}, continued.\par\smallskip"
        lines += [r"\begin{table}[!htbp]", r"\centering", continued if index else caption]
        lines += [rf"\footnotesize\setlength{{\tabcolsep}}{{{_GAP // 2}pt}}", *body, r"\end{table}"]
    return "\n".join(lines) + "\n"
