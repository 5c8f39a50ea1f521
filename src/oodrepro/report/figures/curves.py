"""DVN's Figure 4: ROC and precision-recall curves."""

import numpy as np
from matplotlib.figure import SubFigure

from oodrepro.evaluation.metrics import curve
from oodrepro.report.figures.sheet import COLOURS, Sheet, finish, panels


def draw(page: SubFigure, sheet: Sheet) -> None:
    (negative,) = sheet.negatives
    against = sheet.negative_title(negative)
    roc, pr = panels(page, 2, narrow=sheet.narrow)
    roc.set(title=f"ROC against {against}", xlabel="FPR (%)", ylabel="TPR (%)")
    pr.set(title=f"Precision-recall against {against}", xlabel="Recall (%)", ylabel="Precision (%)")
    for colour, (method, title) in zip(COLOURS, sheet.figure.methods.items(), strict=False):
        if not (series := sheet.series(negative, method)):
            continue
        points, values = curve(*series.result.scores), series.result.values
        recall = 100 * np.r_[0, points.tpr]
        label = f"{title}, AUROC {values['auroc']:.1f}{series.marks}"
        roc.plot(100 * np.r_[0, points.fpr], recall, color=colour, label=label)
        precision = 100 * np.r_[points.precision[0], points.precision]
        label = f"{title}, AUPR In {values['aupr_in']:.1f}{series.marks}"
        # Steps, whose area is the average precision.
        pr.step(recall, precision, where="pre", color=colour, label=label)
        pr.set_ylim(-5, 105)
    finish(roc)
    finish(pr)
