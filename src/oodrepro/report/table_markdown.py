"""A table as Markdown, in GitHub's dialect."""

import re
from collections.abc import Iterable

from oodrepro.report.boxes import Box, Grid


def escape(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def _raised(marks: Iterable[str]) -> str:
    joined = escape(",".join(marks))
    return f"<sup>{joined}</sup>" if joined else ""


def _entry(box: Box, grid: Grid) -> str:
    text = f"**{box.text}**" if box.best else escape(box.text)
    return f"{text}{_raised(box.marks)} {escape(box.after + grid.tail(box))}".rstrip()


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def as_markdown(grid: Grid) -> str:
    titles = (
        "<br>".join(escape(part) for part in (group, title) if part)
        for group, title, _ in grid.headings
    )
    table = [
        _line(titles),
        _line("---:" if heading.numeric else "---" for heading in grid.headings),
        *(_line(_entry(box, grid) for box in row) for row in grid.printed_rows()),
    ]
    notes = (f"{_raised([mark])} {escape(text)}".lstrip() for mark, text in grid.notes)
    return "\n\n".join([escape(grid.caption), "\n".join(table), *notes]) + "\n"
