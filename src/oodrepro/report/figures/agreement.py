"""Each measured AUROC against the one that its paper gives."""

from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from oodrepro.evaluation.comparison import REPRODUCED, Comparison, VerdictTally, compare
from oodrepro.evaluation.results import Results
from oodrepro.papers.paper import BASELINE
from oodrepro.papers.registry import PAPER_TITLES
from oodrepro.report.figures.sheet import COLOURS, RED, WIDTH, entitle, finish, panels

FILES = ("figures/measured_against_published.png", "figures/measured_against_published.pdf")
_BAND = "0.87"
# The label, colour and marker, by whether a number is a baseline's.
_ROLES = {
    False: ("The paper's method and its variants", RED, "D"),
    True: ("Its baselines", COLOURS[0], "o"),
}


def _points(axes: Axes, rows: list[Comparison], *, baseline: bool, firm: bool) -> None:
    _, colour, marker = _ROLES[baseline]
    chosen = (row for row in rows if (row.role == BASELINE, row.firm) == (baseline, firm))
    # A cell that a paper prints twice with one value is one point.
    if points := dict.fromkeys((row.published.value, row.measured) for row in chosen):
        face = colour if firm else "none"
        printed, measured = zip(*points, strict=True)
        axes.plot(printed, measured, marker, ms=4.2, mew=0.7, mec=colour, mfc=face, alpha=0.85)


def _panel(axes: Axes, title: str, rows: list[Comparison], tolerance: float) -> None:
    counts = [f"The {title} paper"]
    for baseline, who in ((False, "Method and variants"), (True, "Baselines")):
        tally = VerdictTally(who, [row for row in rows if (row.role == BASELINE) == baseline])
        if tally.judged:
            sure = tally.firm_verdicts
            of_firm = f"firm: {sure[REPRODUCED]} of {sure.total()}" if sure else "none firm"
            counts.append(
                f"{who}: {tally.verdicts[REPRODUCED]} of {tally.judged} reproduced ({of_firm})"
            )
        for firm in (False, True):
            _points(axes, rows, baseline=baseline, firm=firm)
    axes.set(title="\n".join(counts), xlabel="Published AUROC (%)", ylabel="Measured AUROC (%)")
    if rows:
        left = min(row.published.value for row in rows) - 2
        bottom = min(left, *(row.measured or 0 for row in rows)) - 3
        band = ([0, 101], [-tolerance, 101 - tolerance], [tolerance, 101 + tolerance])
        axes.fill_between(*band, color=_BAND, linewidth=0, zorder=0)
        axes.axhline(50, color="0.5", linestyle=":", linewidth=0.8)
        axes.set(xlim=(left, 101), ylim=(bottom, 100 + (100 - bottom) / 40))
    finish(axes, legend=False)


def compose(results: Results, *, narrow: bool = False) -> Figure:
    measured = [row for row in compare(results) if row.result and row.published.metric == "auroc"]
    rows, tolerance = [row for row in measured if row.judged], results.run.tolerance
    page = Figure((WIDTH[narrow], 9 if narrow else 5), layout="constrained")
    source = "each from its best evidence" if results.is_merged else f"preset {results.run.preset}"
    entitle(page, f"Measured against published AUROCs ({source})", narrow=narrow)
    charts = panels(page, len(PAPER_TITLES), narrow=narrow)
    for axes, (paper, title) in zip(charts, PAPER_TITLES.items(), strict=True):
        _panel(axes, title, [row for row in rows if row.published.paper == paper], tolerance)
        axes.title.set_fontsize(7 if narrow else 9)
    keys = [
        *(Line2D([], [], ls="", marker=m, c=c, label=label) for label, c, m in _ROLES.values()),
        Line2D([], [], ls="", marker="s", c="0.25", label="Filled: firm"),
        Line2D([], [], ls="", marker="s", c="0.25", mfc="none", label="Hollow: indicative"),
        Patch(color=_BAND, label=f"Reproduced: within {tolerance:g} points"),
        Line2D([], [], ls=":", c="0.5", label="Chance"),
    ]
    untested = len(measured) - len(rows)
    note = f"Not shown: {untested} from networks that fail the accuracy check." * bool(untested)
    page.legend(
        handles=keys,
        loc="outside lower center",
        ncols=1 if narrow else 3,
        title=fill(note, 58),
        title_fontsize=8,
    )
    return page
