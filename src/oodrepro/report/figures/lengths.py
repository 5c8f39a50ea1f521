"""DVN's AUROC against the number of epochs, which its paper does not give."""

from matplotlib.figure import SubFigure

from oodrepro.report.figures.sheet import COLOURS, Sheet, finish


def draw(page: SubFigure, sheet: Sheet) -> None:
    axes = page.subplots()
    axes.set(xlabel="Epochs", ylabel="AUROC (%), with its 95% interval", ylim=(0, 103))
    for colour, negative in zip(COLOURS, sheet.negatives, strict=False):
        if found := [s for method in sheet.figure.methods if (s := sheet.series(negative, method))]:
            verifiers = (series.result.trials[0].provenance.networks[-1] for series in found)
            epochs = [verifier.recipe["epochs"] for verifier in verifiers]
            values, low, high = zip(*(s.result.interval("auroc") for s in found), strict=True)
            label = sheet.negative_title(negative) + found[0].marks
            axes.plot(epochs, values, "o-", color=colour, label=label)
            axes.fill_between(epochs, low, high, color=colour, alpha=0.2, linewidth=0)
            axes.set_xscale("log", base=2)
            axes.set_xticks(epochs, map(str, epochs))
    finish(axes)
