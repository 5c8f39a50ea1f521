"""An evaluation's recommendation in words, for the terminal and the page."""

from oodrepro.evaluation.recommendation import deciding_negatives, placings
from oodrepro.evaluation.results import Results
from oodrepro.evaluation.run import FEWEST_FOR_A_FIGURE


def advice(results: Results) -> list[str]:
    run = results.run
    lines = [f"Not run: {name}. {reason}" for name, reason in run.left_out.items()]
    lines += [f"Not saved: {name}. {reason}" for name, reason in run.unsaved.items()]
    lines += [
        f"No result for {name}: it has {count} images, and {FEWEST_FOR_A_FIGURE} are needed."
        for name, count in run.too_few.items()
    ]
    if not (ranked := placings(results)):
        return [
            *lines,
            "No detector can be recommended, since none was tested on negatives. Give --ood.",
        ]
    (name, (value, low, high), _), *others = ranked
    negatives = deciding_negatives(results)
    against = ("on average over " if len(negatives) > 1 else "against ") + ", ".join(negatives)
    lines.append(
        f"Recommended: {name}, with an AUROC of {value:.1f} "
        f"(95% interval {low:.1f} to {high:.1f}) {against}."
    )
    if name in run.milliseconds:
        lines.append(f"It takes {run.milliseconds[name]:.3g} ms per image, the model included.")
    lines.append(
        "It was picked on these same test images, so its AUROC is optimistic. "
        "Confirm it on new ones."
    )
    if level := [other.method for other in others if other.is_level]:
        lines.append(f"On these images, it is not significantly better than: {', '.join(level)}.")
    if low == high:
        lines.append(
            "The interval has no width only because resampling these images changes nothing."
        )
    if low <= 50:
        lines.append("Even this one may be no better than chance.")
    return lines
