"""From stored scores to tables with intervals, against scikit-learn, pandas and matplotlib.

Both sides draw 1,000 resamples, but not the same ones. The baselines write far less than we do.
"""

import io
import shutil
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import auc, average_precision_score, roc_curve

from benchmarks.race import Race, timed
from benchmarks.workload import Workload
from oodrepro.cli import rank as rank_command
from oodrepro.cli import report as report_command
from oodrepro.evaluation.bootstrap import RESAMPLES
from oodrepro.evaluation.metrics import Floats
from oodrepro.measurements import load_measurements

_METHODS, _SETS = ("first", "second", "third"), ("one", "other")
_REFERENCE = Path(__file__).parents[1] / "results" / "reference"
_RENDERED = ("msp", "knn", "vim")
_ROUNDING = 0.01
# The mean distance between two intervals' ends, as a share of their mean width.
_BY_CHANCE = 0.1
_KEY, _ENDS = ["method", "negative", "metric"], ["ci_low", "ci_high"]

# By method and negative: the positives' and the negatives' scores.
Pairs = dict[tuple[str, str], tuple[Floats, Floats]]


def _metrics(positives: Floats, negatives: Floats, *, every: bool) -> dict[str, float]:
    scores = np.concatenate([positives, negatives])
    is_positive = np.arange(len(scores)) < len(positives)
    fpr, tpr, _ = roc_curve(is_positive, scores, drop_intermediate=False)
    found = {"auroc": auc(fpr, tpr), "fpr_at_tpr95": fpr[np.argmax(tpr >= 0.95)]}
    if every:
        found["detection_accuracy"] = (tpr + 1 - fpr).max() / 2
        found["aupr_in"] = average_precision_score(is_positive, scores)
        found["aupr_out"] = average_precision_score(~is_positive, -scores)
    return found


def _bootstrapped(pairs: Pairs, *, every: bool) -> pd.DataFrame:
    random, rows = np.random.default_rng(0), []
    for names, pair in pairs.items():
        resamples = ((random.choice(side, len(side)) for side in pair) for _ in range(RESAMPLES))
        replicates = pd.DataFrame(_metrics(*each, every=every) for each in resamples)
        ends = replicates.quantile([0.025, 0.975])
        for metric, value in _metrics(*pair, every=every).items():
            rows.append((*names, metric, 100 * value, *(100 * ends[metric])))
    return pd.DataFrame(rows, columns=[*_KEY, "value", *_ENDS])


def _written(table: pd.DataFrame, out: Path) -> pd.DataFrame:
    """In three forms, and with one figure."""
    out.mkdir()
    table.to_csv(out / "table.csv", index=False)
    table.to_latex(out / "table.tex", index=False)
    table.to_html(out / "table.html", index=False)
    aurocs, figure = table[table.metric == "auroc"].sort_values("value"), Figure()
    figure.subplots().hlines(aurocs.method + " " + aurocs.negative, aurocs.ci_low, aurocs.ci_high)
    figure.savefig(out / "figure.pdf")
    return table


def _race(command: Callable[[], None], listing: Path, by_hand: Callable[[], pd.DataFrame]) -> Race:
    with redirect_stdout(io.StringIO()):
        our_time, _ = timed(command)
    their_time, table = timed(by_hand)
    theirs = table.set_index(_KEY)
    ours = pd.read_csv(listing).set_index(_KEY).loc[theirs.index]
    apart = (ours.value - theirs.value).abs().max()
    ends = (ours[_ENDS] - theirs[_ENDS]).abs().mean(axis=None)
    share = ends / (theirs.ci_high - theirs.ci_low).mean()
    answers = (
        f"{len(theirs)} figures at most {apart:.0e} apart, "
        f"intervals' ends by {share:.2f} of their width"
    )
    return Race(our_time, their_time, apart <= _ROUNDING and share <= _BY_CHANCE, answers)


def rank(workload: Workload, methods: Sequence[str] = _METHODS) -> Race:
    """Time does not depend on the scores, so they are drawn at random."""
    random = np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        scores, ours, theirs = (Path(folder, name) for name in ("scores", "ours", "theirs"))
        for lead, method in enumerate(methods, 1):
            (scores / method).mkdir(parents=True)
            for name in ("good", *_SETS):
                drawn = random.normal(lead / 2 * (name == "good"), 1, workload.sizes.scores)
                np.savez(scores / method / name, conf=drawn)

        def read(method: str, name: str) -> Floats:
            return np.array(np.load(scores / method / f"{name}.npz")["conf"])

        def by_hand() -> pd.DataFrame:
            pairs = {(m, name): (read(m, "good"), read(m, name)) for m in methods for name in _SETS}
            return _written(_bootstrapped(pairs, every=False), theirs)

        listing = ours / "tables" / "leaderboard.csv"
        return _race(lambda: rank_command.rank(scores, "good", ours), listing, by_hand)


def render(workload: Workload, methods: Sequence[str] = _RENDERED) -> Race:
    """`oodrepro report` on committed measurements: CIFAR-10's DenseNet against two OOD sets."""
    with TemporaryDirectory() as folder:
        root = Path(folder, "reference")
        for method in methods:
            cells = Path("measurements", "cifar10", "densenet100", method)
            (root / cells).mkdir(parents=True)
            for pattern in ("clean-*", "svhn.*", "isun.*"):
                for path in (_REFERENCE / cells).glob(pattern):
                    shutil.copy(path, root / cells)
        shutil.copy(_REFERENCE / "run.json", root)

        def by_hand() -> pd.DataFrame:
            cells = (pair for each in load_measurements(root) for pair in each.pairs().items())
            pairs = {(cell.method, cell.negative): pair for cell, pair in cells}
            return _written(_bootstrapped(pairs, every=True), Path(folder, "theirs"))

        return _race(lambda: report_command.report(root), root / "metrics.csv", by_hand)
