"""DVN beside its published AUROCs, beside the roughness control, and under a wrong label."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from oodrepro.evaluation.results import Results
from oodrepro.papers.names import set_title
from oodrepro.report.dvn_evidence import DvnEvidence, LabelEffect, Smoothness
from oodrepro.report.figures.sheet import COLOURS, RED, WIDTH, entitle, finish, panels

FILES = ("figures/why_dvn.png", "figures/why_dvn.pdf")
_POINTS = 500
_BINS = 40


def _legend_below(axes: Axes) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), handletextpad=0.4)


def _aurocs(axes: Axes, evidence: DvnEvidence) -> None:
    shown = evidence.in_the_paper or evidence.negatives
    points: dict[tuple[str, str, str], list[tuple[float, int]]] = {
        ("Other interpretations and variants", "|", "0.55"): [
            (other.values["auroc"], row) for row, each in enumerate(shown) for other in each.others
        ],
        ("Roughness (a control)", "s", COLOURS[4]): [
            (each.roughness.values["auroc"], row)
            for row, each in enumerate(shown)
            if each.roughness
        ],
        ("DVN, published", "D", "black"): [
            (each.published, row) for row, each in enumerate(shown) if each.published is not None
        ],
        ("DVN, measured", "o", RED): [
            (each.result.values["auroc"], row) for row, each in enumerate(shown)
        ],
    }
    for (label, marker, colour), each in points.items():
        if each:
            values, rows = zip(*each, strict=True)
            axes.plot(values, rows, marker, color=colour, markersize=6, label=label)
    axes.axvline(50, color="0.5", linestyle=":", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [each.title.replace(" (", "\n(") for each in shown], size=8)
    axes.set(xlim=(-4, 104), ylim=(len(shown) - 0.5, -0.5), xlabel="AUROC (%); 50 is chance")
    axes.grid(axis="y", color="0.92")
    _legend_below(axes)


def _against_roughness(axes: Axes, found: Smoothness) -> None:
    versus, control, correlation = found
    clean = f"{set_title(control.cell.in_dist)}: rank correlation {correlation:z.2f}"
    sets = zip(control.scores, versus.result.scores, strict=True)
    for (smooth, scores), label, colour in zip(sets, (clean, versus.title), COLOURS, strict=False):
        axes.plot(-smooth[:_POINTS], scores[:_POINTS], ".", ms=3, alpha=0.5, c=colour, label=label)
    axes.set(xlabel="Roughness of the image", ylabel="DVN's score (nats)")
    _legend_below(axes)


def _under_a_wrong_label(axes: Axes, effect: LabelEffect) -> None:
    curves = [
        (effect.originals, "Original, right label", COLOURS[0], "-"),
        (effect.attacked, f"After {effect.attack.title}, wrong label", RED, "-"),
    ]
    if (needed := effect.needed) is not None:
        curves.append((effect.originals - needed, "What the published AUROC needs", "black", "--"))
    ends = np.quantile(np.concatenate([scores for scores, *_ in curves]), [0.002, 1])
    for scores, label, colour, line in curves:
        counts, edges = np.histogram(scores, _BINS, tuple(ends))
        shares, filled = 100 * counts / len(scores), scores is effect.originals
        alpha = 0.35 if filled else 1
        axes.stairs(shares, edges, fill=filled, alpha=alpha, color=colour, ls=line, label=label)
    axes.set(xlabel="DVN's score (nats)", ylabel="Share of images (%)")
    axes.locator_params(axis="x", nbins=4)
    _legend_below(axes)


def compose(results: Results, evidence: DvnEvidence, *, narrow: bool = False) -> Figure:
    page = Figure((WIDTH[narrow], 10 if narrow else 4.1), layout="constrained")
    about = f"{evidence.classifier}, preset {results.run.preset}"
    about += "; untested" if evidence.untested else ""
    entitle(page, f"DVN's score ({about})", narrow=narrow)
    charts = aurocs, roughness, labels = panels(page, 3, narrow=narrow)
    aurocs.set_title("A. How well it detects")
    roughness.set_title("B. Against roughness")
    labels.set_title("C. Under a wrong label")
    _aurocs(aurocs, evidence)
    if evidence.smoothness:
        _against_roughness(roughness, evidence.smoothness)
    if evidence.label_effect:
        _under_a_wrong_label(labels, evidence.label_effect)
    for axes in charts:
        finish(axes, legend=False)
    return page
