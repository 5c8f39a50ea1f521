"""What helps to rank a table's methods: a mean over the negatives, and a mark on the best.

Neither reaches across presets.
"""

from collections import defaultdict
from collections.abc import Hashable
from statistics import fmean

from oodrepro.core.cells import TEST_IMAGES
from oodrepro.evaluation.metrics import LOWER_IS_BETTER
from oodrepro.papers.table import DASH
from oodrepro.report.boxes import Box, Heading, Rows, block_of, measured_box

MEAN = "Mean"
# Shares that a detector records at its threshold, by which no method is ranked.
_RECORDED = ("negatives_accepted", "attack_success", "fooled_and_accepted")


def _averaged_columns(headings: list[Heading], rows: Rows) -> list[list[int]]:
    """The columns of one group that give one metric against different negatives."""
    alike = defaultdict(list)
    for index, heading in enumerate(headings):
        entry = next(filter(None, (row[index].source for row in rows)), None)
        if entry and entry.cell.negative not in ("", TEST_IMAGES) and entry.metric not in _RECORDED:
            alike[heading.group, entry.metric].append(index)
    return [columns for columns in alike.values() if len(columns) > 1]


def _mean(boxes: list[Box], decimals: int) -> Box:
    are_alike = all(box.rivalry and box.preset == boxes[0].preset for box in boxes)
    if len(boxes) < 2 or not are_alike or not (rivalry := boxes[0].rivalry):
        return Box(DASH)
    values = [dict(box.by_seed) for box in boxes]
    if all(each.keys() == values[0].keys() for each in values):
        by_seed = {seed: fmean(each[seed] for each in values) for seed in values[0]}
    else:
        # Entries of unlike seeds have a mean, but no spread.
        by_seed = {0: fmean(fmean(each.values()) for each in values)}
    marks = tuple(sorted({mark for box in boxes for mark in box.marks}))
    mean = measured_box(by_seed, decimals)
    return mean._replace(marks=marks, preset=boxes[0].preset, rivalry=(rivalry[0], MEAN))


def with_means(headings: list[Heading], rows: Rows, decimals: int) -> tuple[list[Heading], Rows]:
    """A block's means are all over the same columns: those that any of its rows has."""
    headings, extended = list(headings), [list(row) for row in rows]
    for columns in sorted(_averaged_columns(headings, rows), key=max, reverse=True):
        headings.insert(columns[-1] + 1, Heading(headings[columns[0]].group, MEAN, numeric=True))
        used = {(block_of(row), i) for row in rows for i in columns if row[i].rivalry}
        for row, longer in zip(rows, extended, strict=True):
            boxes = [row[index] for index in columns if (block_of(row), index) in used]
            longer.insert(columns[-1] + 1, _mean(boxes, decimals))
    return headings, extended


def with_best(rows: Rows) -> Rows:
    """Among the methods of one column and block. Values that read the same are equally good."""
    rivals: dict[Hashable, list[Box]] = defaultdict(list)
    for row in rows:
        for column, box in enumerate(row):
            rivals[block_of(row), column, box.rivalry].append(box)

    def marked(box: Box, row: list[Box], column: int) -> Box:
        others = rivals[block_of(row), column, box.rivalry]
        if not box.rivalry or len(others) < 2 or any(o.preset != box.preset for o in others):
            return box
        best = min if box.rivalry[0] in LOWER_IS_BETTER else max
        return box._replace(best=float(box.text) == best(float(other.text) for other in others))

    return [[marked(box, row, column) for column, box in enumerate(row)] for row in rows]
