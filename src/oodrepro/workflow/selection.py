"""Which cells a run measures: those of its targets, narrowed by the settings and by the data.

A cell that is already stored needs no data.
"""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from oodrepro.config.checkpoints import checkpoint_name, checkpoint_path, how_to_get_checkpoint
from oodrepro.config.settings import Settings
from oodrepro.core.cells import CAPTIONER, ON, Cell, trained_by, without_positives
from oodrepro.core.errors import UserError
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
from oodrepro.methods.networks import PLAIN
from oodrepro.methods.records import method_of

_CAPTIONS = " captions"
# `run.json` is committed, so it names no folder of the machine that made it.
_ANY_DATA_DIR = Path("data_dir")


def seeds_of(cell: Cell, settings: Settings) -> tuple[int, ...]:
    """One for each of a user's checkpoints. Just one, if nothing in the cell varies."""
    method, own = method_of(cell), settings.own
    if (model := own.classifiers.get(cell.backbone)) and len(model.checkpoints) > 1:
        return tuple(range(len(model.checkpoints)))
    is_adopted = cell.backbone in own.classifiers or settings.is_released(*cell[:2])
    varies = method.verifier or method.classifier != PLAIN or cell.method in own.detectors
    return (0,) if is_adopted and not varies else tuple(dict.fromkeys(settings.seeds))


def with_losses(cells: list[Cell], settings: Settings) -> list[Cell]:
    """And the same on each classifier that a user's loss trains, beside one of cross-entropy."""
    own = settings.own
    compared = [
        cell
        for cell in cells
        if cell.backbone not in own.classifiers and not settings.is_released(*cell[:2])
        if (method := method_of(cell)).classifier == PLAIN and method.is_main
    ]
    if own.losses and not compared:
        raise UserError(
            "own.losses are trained beside cross-entropy, and this run trains no classifier by "
            "that. Name a backbone that is not released, as in backbones=resnet34."
        )
    added = (c._replace(backbone=trained_by(c.backbone, n)) for c in compared for n in own.losses)
    return sorted([*cells, *added])


def with_accuracies(cells: list[Cell]) -> set[Cell]:
    """And the accuracy of each classifier that they use."""
    methods = ((cell, method_of(cell)) for cell in cells)
    return {
        *cells,
        *(Cell(*c[:2], "", m.classifier, "") for c, m in methods if not m.reads_captions),
    }


class Selection:
    """Turns the papers' cells into those that this run measures."""

    def __init__(self, settings: Settings, root: Path) -> None:
        self.settings = settings
        # How to get each set or checkpoint for lack of which an offline run leaves out a cell.
        self.unavailable: dict[str, str] = {}
        self._root, self._paths = root, set(measurement_paths(root))
        self._is_available = cache(is_available)

    def asked(self, cells: Iterable[Cell]) -> list[Cell]:
        """Those that the settings leave, on the sets that will serve."""
        return sorted({chosen for cell in cells if (chosen := self._resolve(cell))})

    def possible(self, cells: Iterable[Cell]) -> list[Cell]:
        """Online, everything is tried, and what cannot be had stops the run."""
        return sorted(
            cell
            for cell in cells
            if not self.settings.offline or all(self._stored(cell)) or self._has_data(cell)
        )

    def still_unavailable(self, cells: Iterable[Cell]) -> dict[str, str]:
        """What this run or an earlier one lacked, and neither a stored cell nor `cells` has."""
        used = {(cell.in_dist, cell.backbone, cell.negative) for cell in cells}
        used |= {(p.parts[-4], p.parts[-3], p.name.partition(".")[0]) for p in self._paths}
        had = {in_dist for in_dist, _, _ in used}
        had |= {in_dist + _CAPTIONS for in_dist, backbone, _ in used if backbone == CAPTIONER}
        had |= {checkpoint_name(*each[:2]) for each in used if self.settings.is_released(*each[:2])}
        # Serving as negatives says nothing of a set's training images.
        had |= {name for _, _, name in used if name in SETS and "train" not in SETS[name].sizes}
        recorded = load_run(self._root, toy_data=False).unavailable
        earlier = {entry: mend for entry, mend in recorded.items() if not self._is_here(entry)}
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
        seeds = seeds_of(cell, self.settings)
        return [measurement_path(self._root, cell, seed) in self._paths for seed in seeds]

    def _resolve(self, cell: Cell) -> Cell | None:
        cell = cell._replace(negative=without_positives(cell.negative))
        actual = self._with_actual_sets(cell)
        # Several sets have one toy in their place.
        if actual.negative and actual.negative == actual.tuning_set():
            return None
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
        return None if "/".join(cell[:2]) in settings.leave_out and not is_wanted else actual

    def _with_actual_sets(self, cell: Cell) -> Cell:
        if self.settings.toy_data:
            negative = TOY_NEGATIVES.get(cell.negative, cell.negative)
            if tuning := TOY_NEGATIVES.get(cell.tuning_set()):
                cell = cell._replace(validation=ON + tuning)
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
        settings = self.settings
        return not settings.offline or self._is_available(
            name, split, settings.data_dir, captions=captions
        )

    def _has_data(self, cell: Cell) -> bool:
        needs = [(cell.in_dist, training_split(cell.in_dist), False)]
        needs += [(n, evaluation_split(n), False) for n in cell.image_sets() if n in SETS]
        needs += [(cell.in_dist, "all", True)] * method_of(cell).reads_captions
        missing = {
            name + _CAPTIONS * captions: how_to_get(name, _ANY_DATA_DIR, captions=captions)
            for name, split, captions in needs
            if not self._can_have(name, split, captions)
        }
        if self.settings.is_released(*cell[:2]) and not self._is_here(
            file := checkpoint_name(*cell[:2])
        ):
            missing[file] = how_to_get_checkpoint(file, _ANY_DATA_DIR)
        self.unavailable |= missing
        return not missing
