"""How a table is fitted to the pages of LaTeX's class `article`. All lengths are in points."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, takewhile
from typing import Literal

from oodrepro.report.boxes import OURS, PAPER, Box, Grid, Rows, block_of
from oodrepro.report.footnotes import Note

GAP = 3
# A little less than the page has, since lengths are estimated.
_PAGE_WIDTH, _PAGE_HEIGHT = 339.5, 546
_NARROWEST_LABEL = 80
# Each character's width in Computer Modern at 7 points. Any other counts as a capital.
_WIDTHS = {
    **dict.fromkeys(".,:;'[]il", 2.3),
    **dict.fromkeys(" -fj", 2.7),
    **dict.fromkeys("()Irst", 3.15),
    **dict.fromkeys("ce", 3.6),
    **dict.fromkeys("0123456789/*\N{DAGGER}\N{DOUBLE DAGGER}\N{EN DASH}agoz", 4),
    **dict.fromkeys("bdhknpquvxyS", 4.4),
    **dict.fromkeys("EFLP", 5.3),
    **dict.fromkeys("mw%MW", 7.2),
}
_CAPITAL, _BOLD = 6.1, 1.15
# The height of a line, by the size of its type.
LEADING = {8: 9.5, 7: 7.2}

Tails = Literal["beside", "beneath", "left out"]


def _length(text: str, size: float) -> float:
    return sum(_WIDTHS.get(character, _CAPITAL) for character in text) * size / 7


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s-]+-?|-", text)


def _longest_word(text: str, size: float) -> float:
    return 1.04 * max((_length(word, size) for word in _words(text)), default=0)


def _line_count(text: str, width: float, size: float) -> int:
    lines, used = 1, 0.0
    for word in _words(text):
        if used and used + _length(word, size) > width:
            lines, used = lines + 1, 0
        used += _length(word + " " * (not word.endswith("-")), size)
    return lines


@dataclass(frozen=True)
class TableLayout:
    """Some columns of a table, at one size of type and with one place for spreads and intervals."""

    grid: Grid
    columns: list[int]
    size: int
    tails: Tails

    def _label(self, box: Box) -> str:
        return box.text + "".join(box.marks)

    def _entry_width(self, boxes: list[Box], title: str) -> float:
        """Numbers end in one line, and what follows them starts there."""
        size, tails = self.size, [self.grid.tail(box).replace("± ", "±") for box in boxes]
        numbers = max(_length(box.text, size) * (_BOLD if box.best else 1) for box in boxes)
        after = max(
            0.9 * _length("".join(box.marks), size)
            + _length(box.after + tail * (self.tails == "beside"), size)
            for box, tail in zip(boxes, tails, strict=True)
        )
        # An interval may run on beneath the paper's value.
        beneath = max(_length(t.strip(), size) for t in tails) - _length(PAPER, size) * (
            title == OURS
        )
        return max(numbers + after, beneath * (self.tails == "beneath"))

    @cached_property
    def widths(self) -> list[float]:
        """Headings wrap. So does the widest column of labels, if the page is too narrow."""
        widths, labels = [], []
        for column in self.columns:
            heading, boxes = self.grid.headings[column], [row[column] for row in self.grid.rows]
            sharing = sum(self.grid.headings[i].group == heading.group for i in self.columns)
            of_group = _longest_word(heading.group, self.size) / sharing - GAP * (sharing > 1) / 2
            word = max(_longest_word(heading.title, self.size), of_group)
            if heading.numeric:
                widths.append(
                    max(min(word, _NARROWEST_LABEL), self._entry_width(boxes, heading.title))
                )
            else:
                labels.append(len(widths))
                widths.append(2 + max(word, *(_length(self._label(b), self.size) for b in boxes)))
        spare = _PAGE_WIDTH - sum(widths) - GAP * (len(widths) - 1)
        if spare > 0:
            return [width + min(spare / len(widths), 12) for width in widths]
        widest = max(labels, key=widths.__getitem__)
        widths[widest] = max(widths[widest] + spare, min(widths[widest], _NARROWEST_LABEL))
        return widths

    @property
    def is_narrow_enough(self) -> bool:
        return sum(self.widths) + GAP * (len(self.widths) - 1) < _PAGE_WIDTH + 0.01

    def with_keys(self) -> "TableLayout":
        """Each heading that is much wider than its numbers becomes a key to a note."""
        headings, keys = list(self.grid.headings), list[str]()
        for column, heading in enumerate(headings):
            boxes = [row[column] for row in self.grid.rows]
            spare = _longest_word(heading.title, self.size) - self._entry_width(
                boxes, heading.title
            )
            if heading.numeric and spare > 4 * GAP:
                headings[column] = heading._replace(title=f"({len(keys) + 1})")
                keys.append(f"{headings[column].title} {heading.title}.")
        notes = [*(Note("", key) for key in keys), *self.grid.notes]
        return replace(self, grid=replace(self.grid, headings=headings, notes=notes))

    def block_title(self, row: list[Box]) -> str:
        """The labels that have no column."""
        return " against ".join(box.text for box in row[: self.columns[0]])

    def has_second_line(self, row: list[Box]) -> bool:
        return self.tails == "beneath" and any(self.grid.tail(row[i]) for i in self.columns)

    def _height(self, rows: Rows) -> float:
        lines = bool(self.block_title(rows[0])) * 1.2
        for row in rows:
            lines += self.has_second_line(row) + max(
                _line_count(self._label(row[column]), width, self.size)
                for column, width in zip(self.columns, self.widths, strict=True)
                if not self.grid.headings[column].numeric
            )
        return lines * LEADING[self.size]

    @cached_property
    def pages(self) -> list[Rows]:
        """A block stays whole unless it is long. The notes stand on the last page."""
        grid, leading = self.grid, LEADING[self.size]
        headings = zip((grid.headings[i] for i in self.columns), self.widths, strict=True)
        titles, groups = zip(
            *((_line_count(h.title, w, self.size), len(h.group.splitlines())) for h, w in headings),
            strict=True,
        )
        head = 22 + leading * (max(titles) + 1.8 * max(groups))
        caption = 14 + 12 * _line_count(f"Table 10: {grid.caption}", _PAGE_WIDTH, 9)
        notes = " ".join(f"m{note.text}" for note in grid.notes)
        foot = 5 + leading * _line_count(notes, _PAGE_WIDTH, self.size)
        blocks = [list(rows) for _, rows in groupby(grid.rows, block_of)]
        pieces = [each[i : i + 10] for each in blocks for i in range(0, len(each), 10)]
        pages, used = [Rows()], caption + head
        for rows in pieces:
            height = self._height(rows) + foot * (rows is pieces[-1])
            if used + height > _PAGE_HEIGHT and pages[-1]:
                pages, used = [*pages, []], 10 + head
            pages[-1] += rows
            used += height
        return pages


def _in_parts(whole: TableLayout) -> list[TableLayout]:
    """Runs of columns that fit a page, each after the labels. Ours stays beside the paper's."""
    headings = whole.grid.headings
    labels = list(takewhile(lambda i: not headings[i].numeric, whole.columns))
    parts = [replace(whole, columns=labels)]
    for column in whole.columns[len(labels) :]:
        last, paper = parts[-1], [column + 1] * (headings[column].title == OURS)
        if column in last.columns:
            continue
        wider = replace(last, columns=[*last.columns, column, *paper])
        if wider.is_narrow_enough or last.columns == labels:
            parts[-1] = wider
        else:
            parts.append(replace(last, columns=[*labels, column, *paper]))
    return parts


def fitted(grid: Grid, most_pages: int) -> list[TableLayout]:
    """The fullest layout that fits. A table that none fits goes on in further parts."""
    titled = len(list(takewhile(lambda box: box.names_set, grid.rows[0])))
    # Where the sets are the only labels, the last of them keeps its column.
    columns = list(range(titled - grid.headings[titled].numeric, len(grid.headings)))
    choices: list[tuple[int, Tails]] = [
        (8, "beside"),
        (7, "beside"),
        (8, "beneath"),
        (7, "beneath"),
    ]
    layouts = [TableLayout(grid, columns, *choice) for choice in choices]
    # Intervals stay if they are all that sets this form of a table apart.
    if PAPER in (h.title for h in grid.headings) or not any(box.interval for box in grid.boxes):
        layouts += [bare := TableLayout(grid, columns, 7, "left out"), bare.with_keys()]
    narrow = [layout for layout in layouts if layout.is_narrow_enough]
    for layout in narrow:
        if len(layout.pages) <= (most_pages if layout.size < 8 else 1):
            return [layout]
    return [min(narrow, key=lambda each: len(each.pages))] if narrow else _in_parts(layouts[1])
