"""`index.html`: one page that leads to every preset's report, the best evidence first."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from oodrepro.core.errors import UserError
from oodrepro.report.page.overview import Opening
from oodrepro.report.page.templating import filled

INDEX = "index.html"
_OURS = b'<meta name="generator" content="oodrepro">'


def require_replaceable(path: Path) -> None:
    if path.exists() and _OURS not in path.read_bytes():
        raise UserError(
            f"{path} was not written by oodrepro. Move it, or name one preset's folder."
        )


def index_page(openings: Mapping[str, Opening]) -> str:
    """`openings` go by the name of each report's folder."""

    def strength(name: str) -> tuple[int, ...]:
        opening = openings[name]
        real = opening.run.concerns_papers and not opening.run.toy_data
        return real, opening.tested, -opening.indicative, opening.measured

    names = sorted(openings, key=strength, reverse=True)
    reports = [(name, f"{quote(name)}/report.html", openings[name]) for name in names]
    by_paper = defaultdict(list)
    for name, report, opening in reports:
        for answer in opening.answers:
            by_paper[answer.name].append((answer, report, name))
    # However many numbers an indicative answer rests on, it never hides a firm one.
    answers = [max(each, key=lambda found: found[0].firm) for each in by_paper.values()]
    return filled("index.html", answers=answers, reports=reports)
