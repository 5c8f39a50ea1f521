"""Find printed numbers that no ROC curve can give together. No measurement is needed.

With t = TNR at 95% TPR, a = detection accuracy and u = AUROC, as fractions, every curve has

    a >= (0.95 + t) / 2     that threshold is one of those that a is the best of
    u >= 0.95 t             the rectangle under that threshold's point
    u >= 2a - 1             the rectangle under the best threshold's point
    u <= 1 - 2 (1 - a)^2    the curve stays below the line of equal accuracy through that point
    t >= 2a - 1             if a > 0.975, because that point then has a TPR above 0.95
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from oodrepro.papers.published import KEY_COLUMNS, Published

ROW_COLUMNS = tuple(column for column in KEY_COLUMNS if column != "metric")
# Each metric as t, a or u, and whether it is 100 minus that.
QUANTITIES = {
    "tnr_at_tpr95": ("t", False),
    "fpr_at_tpr95": ("t", True),
    "detection_accuracy": ("a", False),
    "detection_error": ("a", True),
    "auroc": ("u", False),
}
_FLOAT_NOISE = 1e-9


class Unrounded(NamedTuple):
    """The fractions that round to a printed percentage."""

    low: float
    high: float


class Inequality(NamedTuple):
    text: str
    quantities: str
    # The most room that any values in the ranges leave. Less than none breaks the bound.
    room: Callable[..., float]


BOUNDS = (
    Inequality("accuracy >= (0.95 + TNR) / 2", "at", lambda a, t: a.high - (0.95 + t.low) / 2),
    Inequality(
        "TNR >= 2 accuracy - 1, as accuracy > 0.975",
        "at",
        lambda a, t: max(0.975 - a.low, t.high - (2 * a.low - 1)),
    ),
    Inequality("AUROC >= 0.95 TNR", "ut", lambda u, t: u.high - 0.95 * t.low),
    Inequality("AUROC >= 2 accuracy - 1", "ua", lambda u, a: u.high - (2 * a.low - 1)),
    Inequality(
        "AUROC <= 1 - 2 (1 - accuracy)^2", "ua", lambda u, a: 1 - 2 * (1 - a.high) ** 2 - u.low
    ),
)


class Flag(NamedTuple):
    """One row of a printed table: the metrics that share every other key column."""

    key: dict[str, str]
    values: dict[str, float]
    bounds: list[str]


def _ranges(values: dict[str, float], rounding: float) -> dict[str, Unrounded]:
    """A quantity that is printed both ways may be anything that either allows."""
    printed = defaultdict(list)
    for metric, value in values.items():
        quantity, complement = QUANTITIES[metric]
        printed[quantity].append(100 - value if complement else value)
    return {
        quantity: Unrounded((min(each) - rounding) / 100, min(max(each) + rounding, 100) / 100)
        for quantity, each in printed.items()
    }


def checkable_rows(numbers: Iterable[Published]) -> dict[tuple[str, ...], dict[str, float]]:
    """The rows that print at least two of t, a and u."""
    rows: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for number in numbers:
        if number.metric in QUANTITIES:
            key = tuple(getattr(number, column) for column in ROW_COLUMNS)
            rows[key][number.metric] = number.value
    return {key: row for key, row in rows.items() if len({QUANTITIES[m][0] for m in row}) > 1}


def rounding_of(numbers: Iterable[Published]) -> float:
    """Half a unit of the first decimal, or of the units if no value has a decimal."""
    return 0.5 if all(number.value.is_integer() for number in numbers) else 0.05


def audit(numbers: Iterable[Published], rounding: float) -> list[Flag]:
    flags = []
    for key, values in checkable_rows(numbers).items():
        ranges = _ranges(values, rounding)
        broken = [
            bound.text
            for bound in BOUNDS
            if set(bound.quantities) <= set(ranges)
            and bound.room(*(ranges[name] for name in bound.quantities)) < -_FLOAT_NOISE
        ]
        if broken:
            flags.append(Flag(dict(zip(ROW_COLUMNS, key, strict=True)), values, broken))
    return flags
