"""Which cells a run measures: those of its targets, narrowed by the settings and by the data.

A cell that is already stored needs no data.
"""

from collections.abc import Iterable
from pathlib import Path

from oodrepro.config.checkpoints import checkpoint_name, checkpoint_path, how_to_get_checkpoint
from oodrepro.config.settings import Settings
from oodrepro.core.cells import CAPTIONER, Cell, without_positives
from oodrepro.data.catalogue import (
    SETS,
    TOY_IN_DIST,
    TOY_NEGATIVES,
    evaluation_split,
    stand_ins,
    training_split,
)
from oodrepro.data.sources import how_to_get, is_available
from oodrepro.evaluation.run import load_run
from oodrepro.measurements import measurement_path, measurement_paths
from oodrepro.methods.records import method_of
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.planning.ledger import Ledger

_CAPTIONS = " captions"
# `run.json` is committed, so it names no folder of the machine that made it.
_ANY_DATA_DIR = Path("data_dir")


def accuracy_cells(cells: Iterable[Cell]) -> list[Cell]:
    """The accuracy of each classifier that these cells use."""
    return [
        Cell(cell.in_dist, cell.backbone, "", method_of(cell).classifier, "")
        for cell in cells
        if not method_of(cell).reads_captions
    ]


class Selection:
    """Turns the papers' cells into those that this run measures."""

    def __init__(self, settings: Settings, layout: Layout, ledger: Ledger) -> None:
        self.settings = settings
        # Why each set that was asked for is left out.
        self.unavailable: dict[str, str] = {}
        self._found: dict[tuple[str, str, bool], bool] = {}
        self._root = layout.root
        self._paths = set(measurement_paths(layout.root))
        # What `run.json` says could not be had.
        self.recorded = load_run(layout.root, toy_data=settings.toy_data).unavailable
        # Results from elsewhere are taken with their gaps, or each table would start a training.
        named = {*settings.datasets, *settings.negatives}
        self._gaps = {
            entry
            for entry in self.recorded.keys() - ledger.lacked
            if entry.removesuffix(_CAPTIONS) not in named
        }
        self._gaps |= {name for entry in self._gaps for name in stand_ins(entry)} - named
        # The sets and checkpoints for lack of which the latest selection left out a cell.
        self.lacking: set[str] = set()

    def select(self, cells: Iterable[Cell]) -> list[Cell]:
        self.lacking = set()
        return sorted({chosen for cell in cells if (chosen := self._resolve(cell))})

    def can_answer(self, cell: Cell) -> bool:
        return self._has_checkpoint(cell) and self._has_data(cell)

    def still_unavailable(self, cells: Iterable[Cell]) -> dict[str, str]:
        """What this run or an earlier one lacked, and neither a stored cell nor `cells` has."""
        used = {(cell.in_dist, cell.backbone, cell.negative) for cell in cells}
        used |= {(p.parts[-4], p.parts[-3], p.name.partition(".")[0]) for p in self._paths}
        had = {in_dist for in_dist, _, _ in used}
        had |= {in_dist + _CAPTIONS for in_dist, backbone, _ in used if backbone == CAPTIONER}
        had |= {checkpoint_name(*each[:2]) for each in used if self.settings.is_released(*each[:2])}
        # Serving as negatives says nothing of a set's training images.
        had |= {name for _, _, name in used if name in SETS and "train" not in SETS[name].sizes}
        earlier = {entry: mend for entry, mend in self.recorded.items() if not self._is_here(entry)}
        entries = sorted((earlier | self.unavailable).items())
        return {entry: mend for entry, mend in entries if entry not in had}

    def _is_here(self, entry: str) -> bool:
        name = entry.removesuffix(_CAPTIONS)
        if name not in SETS:
            return checkpoint_path(name, self.settings.data_dir).is_file()
        return all(
            is_available(name, split, self.settings.data_dir, captions=name != entry)
            for split in SETS[name].sizes
        )

    def _stored(self, cell: Cell) -> list[bool]:
        """For each seed."""
        return [measurement_path(self._root, cell, s) in self._paths for s in self.settings.seeds]

    def _resolve(self, cell: Cell) -> Cell | None:
        cell = cell._replace(negative=without_positives(cell.negative))
        actual = self._with_actual_sets(cell)
        settings = self.settings
        negatives = [without_positives(name) for name in settings.negatives]
        filters = (
            (settings.datasets, (cell.in_dist, actual.in_dist)),
            (settings.backbones, (cell.backbone,)),
            (settings.methods, (cell.method,)),
            (negatives if cell.negative else (), (cell.negative, actual.negative)),
        )
        if any(wanted and set(wanted).isdisjoint(names) for wanted, names in filters):
            return None
        named = {*settings.datasets, *settings.backbones, *settings.methods}
        if {cell.in_dist, cell.backbone, cell.method} & set(settings.leave_out) - named:
            return None
        is_wanted = {*cell[:2]} <= named or settings.is_released(*cell[:2])
        if "/".join(cell[:2]) in settings.leave_out and not is_wanted:
            return None
        return actual if self._has_checkpoint(actual) & self._has_data(actual) else None

    def _with_actual_sets(self, cell: Cell) -> Cell:
        if self.settings.toy_data:
            negative = TOY_NEGATIVES.get(cell.negative, cell.negative)
            return cell._replace(in_dist=TOY_IN_DIST[cell.in_dist], negative=negative)
        official, wanted = cell.negative, self.settings.negatives
        if not (others := stand_ins(official)):
            return cell
        actual = next((name for name in others if self._replaces(name, official)), official)
        if actual in wanted and self._can_have(actual, "test"):
            return cell._replace(negative=actual)
        # A cell stays with the set that it was measured on, unless the other is asked for.
        for name in (official, *others):
            asked = not wanted or official in wanted or name in wanted
            if asked and any(self._stored(measured := cell._replace(negative=name))):
                return measured
        return cell._replace(negative=actual)

    def _replaces(self, stand_in: str, official: str) -> bool:
        """A stand-in serves when it alone is asked for, or when it alone can be had."""
        wanted = self.settings.negatives
        if stand_in in wanted and official not in wanted:
            return True
        return not self._can_have(official, "test") and self._can_have(stand_in, "test")

    def _can_have(self, name: str, split: str, captions: bool = False) -> bool:
        """Online, every set but a gap is tried, and one that cannot be had stops the run."""
        if not self.settings.offline and name + _CAPTIONS * captions not in self._gaps:
            return True
        if (key := (name, split, captions)) not in self._found:
            self._found[key] = is_available(name, split, self.settings.data_dir, captions=captions)
        return self._found[key]

    def _has_checkpoint(self, cell: Cell) -> bool:
        settings = self.settings
        if not settings.is_released(cell.in_dist, cell.backbone) or all(self._stored(cell)):
            return True
        name = checkpoint_name(cell.in_dist, cell.backbone)
        is_gap = name in self._gaps and cell.backbone not in settings.backbones
        if not (settings.offline or is_gap) or self._is_here(name):
            return True
        mend = how_to_get_checkpoint(name, _ANY_DATA_DIR)
        self.unavailable[name] = mend if settings.offline else self.recorded[name]
        self.lacking.add(name)
        return False

    def _has_data(self, cell: Cell) -> bool:
        if all(self._stored(cell)):
            return True
        needs = [(cell.in_dist, training_split(cell.in_dist), False)]
        needs += [
            (n, evaluation_split(n), False) for n in (cell.in_dist, cell.negative) if n in SETS
        ]
        if method_of(cell).reads_captions:
            needs.append((cell.in_dist, "all", True))
        missing = [need for need in needs if not self._can_have(*need)]
        for name, _, captions in missing:
            entry = name + _CAPTIONS * captions
            self.unavailable[entry] = how_to_get(name, _ANY_DATA_DIR, captions=captions)
            self.lacking.add(entry)
        return not missing
