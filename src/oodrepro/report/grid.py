"""Fill a table with measured values, and note what a reader must know of them."""

import math
from collections import Counter
from functools import partial

from oodrepro.core.cells import TEST_IMAGES, Cell
from oodrepro.evaluation.accuracy_check import UNTESTED
from oodrepro.evaluation.board import MARKS, TUNED
from oodrepro.evaluation.comparison import Comparison, compare
from oodrepro.evaluation.evidence import best_run
from oodrepro.evaluation.leaderboard import classifier_title
from oodrepro.evaluation.results import NOT_RUN, Results
from oodrepro.methods.method import Purpose
from oodrepro.methods.records import method_of
from oodrepro.papers.names import TOY_NOTE, set_title
from oodrepro.papers.registry import published
from oodrepro.papers.table import DASH, Best, Entry, InDist, Negative, Number, Printed, Table
from oodrepro.report.boxes import Box, Grid, Heading, Rows, measured_box
from oodrepro.report.footnotes import DAGGER, INDICATIVE, Note, letter, listed, sentence, star_note
from oodrepro.report.ranking import MEAN, with_best, with_means

_MEANINGS = {
    DAGGER: "Untested: its network fails the accuracy check, so it cannot test the paper.",
    TUNED: sentence(MARKS[TUNED]),
}


def doubts_of(box: Box) -> tuple[str, ...]:
    """Those of its verdict. A number that no paper prints has its departures."""
    if box.comparison:
        return box.comparison.doubts
    departures = box.result.deviations if box.result else ()
    return tuple(dict.fromkeys(found.kind for found in departures if found.material))


class _Filler:
    def __init__(self, table: Table, results: Results, comparisons: list[Comparison]) -> None:
        self.is_published = any(number.artefact == table.name for number in published())
        # Any other table is there to compare its methods.
        self.results = results if self.is_published else best_run(table.cells, results)
        self.decimals, self.is_toy = table.decimals, results.run.toy_data
        self.comparisons = {
            (number.cell, number.metric, under): row
            for row in comparisons
            if (number := row.published).artefact == table.name and not self.is_toy
            for under in ("", number.validation)
        }
        shown = Counter(r.preset for r in map(self.results.shown, table.cells) if r)
        self.presets = [name for name, _ in shown.most_common()]
        self.letters = {name: letter(index) for index, name in enumerate(self.presets[1:])}

    def title(self, entry: str | InDist | Negative) -> str:
        if isinstance(entry, InDist):
            name, run = self.results.shown_in_dist(entry.name), self.results.run
            return (
                classifier_title(name, entry.backbone, run) if entry.backbone else set_title(name)
            )
        if isinstance(entry, Negative):
            return set_title(self.results.shown_negative(entry.name))
        return entry

    def box(self, entry: Entry) -> Box:
        if isinstance(entry, Number):
            return self._marked(self._number(entry))
        if isinstance(entry, Best):
            best = max(entry.cells, key=partial(self._value, entry.metric))
            return self.box(Number(best, entry.metric))._replace(rivalry=None)
        if isinstance(entry, Printed):
            numbers = (n for n in published() if (n.cell, n.metric) == (entry.cell, entry.metric))
            found = (n.value for n in numbers if n.validation == entry.under)
            # Toy results are never compared with published numbers.
            value = None if self.is_toy else next(found, None)
            return Box(DASH if value is None else f"{value:.{self.decimals}f}")
        return Box(self.title(entry), names_set=not isinstance(entry, str))

    def _value(self, metric: str, cell: Cell) -> float:
        result = self.results.shown(cell)
        return result.values[metric] if result else -math.inf

    def _number(self, entry: Number) -> Box:
        cell, metric, baseline, under = entry
        result, row = self.results.shown(cell), self.comparisons.get((cell, metric, under))
        if result is None or (value := result.number(metric)) is None:
            return Box(NOT_RUN, source=entry, comparison=row)
        gain = ""
        if baseline and (other := self.results.shown(baseline)) and other.preset == result.preset:
            gain = f" ({value - other.values[metric]:+z.{self.decimals}f})"
        is_ranked = (
            metric in result.values
            and cell.negative != TEST_IMAGES
            and method_of(cell).purpose is not Purpose.DIAGNOSTIC
        )
        by_seed = {t.description.seed: (t.recorded | t.values)[metric] for t in result.trials}
        return measured_box(by_seed, self.decimals)._replace(
            source=entry,
            result=result,
            preset=result.preset,
            comparison=row,
            after=gain,
            rivalry=(metric, result.cell.negative) if is_ranked else None,
        )

    def _marked(self, box: Box) -> Box:
        cell = box.result.cell if box.result else None
        applies = {
            INDICATIVE: doubts_of(box) and not self.is_toy,
            DAGGER: box.comparison and box.comparison.verdict == UNTESTED,
            # A published table's headings or notes say so.
            TUNED: cell and cell.tuned_on() == cell.negative and not self.is_published,
            self.letters.get(box.preset, ""): box.preset in self.letters,
        }
        return box._replace(marks=tuple(mark for mark in applies if applies[mark]))

    def notes(self, boxes: list[Box]) -> list[Note]:
        seeds = sorted({box.seeds for box in boxes if box.spread})
        deviations = (found for box in boxes if box.result for found in box.result.deviations)
        lesser = listed(found.kind for found in deviations if not found.material)
        legend = {
            TOY_NOTE: self.is_toy,
            f"± is the standard deviation over {' or '.join(map(str, seeds))} seeds.": seeds,
            "Bold marks the best value, even if its lead is not significant.": any(
                box.best for box in boxes
            ),
            "The mean covers only the columns that were measured.": any(
                MEAN in (b.rivalry or ()) for b in boxes
            ),
            "Numbers from different presets are not ranked, averaged or subtracted.": self.letters,
            f"The CSV also describes these minor differences: {lesser}.": lesser
            and not self.is_toy,
        }
        meanings = {
            mark: f"From the preset {name}." for name, mark in self.letters.items()
        } | _MEANINGS
        used = {mark for box in boxes for mark in box.marks}
        return [
            *star_note(
                doubt for box in boxes if INDICATIVE in box.marks for doubt in doubts_of(box)
            ),
            *(Note(mark, text) for mark, text in meanings.items() if mark in used),
            *(Note("", text) for text in legend if legend[text]),
        ]


def _merged(rows: Rows, headings: list[Heading]) -> Rows:
    """One row for each set of labels: several of the papers' sets share one toy set."""
    merged: dict[tuple[Box, ...], list[Box]] = {}
    for row in rows:
        labels = tuple(box for box, head in zip(row, headings, strict=True) if not head.numeric)
        earlier = zip(merged.get(labels, row), row, strict=True)
        merged[labels] = [new if old.text == DASH else old for old, new in earlier]
    return list(merged.values())


def fill(table: Table, results: Results, comparisons: list[Comparison] | None = None) -> Grid:
    """A published table takes each number from its best evidence, and any other from one preset."""
    filler = _Filler(table, results, comparisons or compare(results, table.name))
    headings = []
    for index, column in enumerate(table.columns):
        numeric = any(isinstance(row[index], Number) for row in table.rows)
        headings.append(Heading(column.group, filler.title(column.title), numeric))
    rows = _merged([list(map(filler.box, row)) for row in table.rows], headings)
    distinct = [index for index, heading in enumerate(headings) if heading not in headings[:index]]
    headings, rows = with_means(
        [headings[index] for index in distinct],
        [[row[index] for index in distinct] for row in rows],
        table.decimals,
    )
    rows = with_best(rows)
    preset = filler.results.run.preset
    if filler.results.is_merged and filler.presets:
        preset = filler.presets[0] + ", unless marked" * bool(filler.letters)
    notes = filler.notes([box for row in rows for box in row])
    return Grid(
        table.name,
        f"{table.caption} Measured values, {table.units} (preset {preset}).",
        headings,
        rows,
        [*notes, *(Note("", remark) for remark in table.notes)],
    )
