"""The measurements of one results folder, gathered by cell."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev
from typing import Any
from zlib import crc32

import numpy as np

from oodrepro.config.checkpoints import ACCURACY, checkpoint_name
from oodrepro.core.cells import BUDGETS, Cell
from oodrepro.core.processors import usable_cpus
from oodrepro.core.provenance import Provenance
from oodrepro.data.catalogue import TOY_IN_DIST, TOY_NEGATIVES, stand_ins
from oodrepro.evaluation.bootstrap import QUICK, Interval, interval, replicates, share_replicates
from oodrepro.evaluation.deviations import Deviation, deviations, is_toy
from oodrepro.evaluation.metrics import Floats, checked, detection_metrics
from oodrepro.evaluation.mixtures import mixtures, require_same_settings
from oodrepro.evaluation.run import Run, load_run
from oodrepro.measurements import Description, Measurement, Scores, load_measurements
from oodrepro.methods.records import method_of

NOT_RUN = "not run"


@dataclass(frozen=True)
class Trial:
    """One seed of one cell."""

    description: Description
    # The positives' and the negatives' scores. An accuracy has none.
    scores: tuple[Scores, Scores] | None
    # Of its classifier's very weights: on the test set if that was measured, or else held out.
    accuracy: float | None = None
    # Not a `cached_property`: in Python 3.11 its one lock would let a single thread resample.
    _replicates: dict[str, Floats] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def values(self) -> dict[str, float]:
        description = self.description
        if self.scores is None:
            return description.values
        name = f"{' '.join(description.cell)}, seed {description.seed}"
        return detection_metrics(*(checked(scores, name) for scores in self.scores))

    @property
    def provenance(self) -> Provenance:
        return self.description.provenance

    @property
    def weights(self) -> dict[str, str]:
        """The fingerprint of each network, by its role."""
        roles = zip(("classifier", "verifier"), self.provenance.networks, strict=False)
        return {role: network.fingerprint for role, network in roles}

    @property
    def recorded(self) -> dict[str, Any]:
        """What the detector found, over what its verifier showed on held-out images."""
        verifier = self.provenance.verifier
        return (verifier.held_out if verifier else {}) | self.description.details

    def repeats(self, other: "Trial") -> bool:
        """Whether its seed changed nothing, as on a classifier that was trained elsewhere."""
        scores = zip(self.scores or (), other.scores or (), strict=False)
        return self.weights == other.weights and all(np.array_equal(*pair) for pair in scores)

    def replicates(self, needed: str = "aupr_in") -> dict[str, Floats]:
        """Each metric under each resample of the test images. Some need only the quick ones."""
        if needed not in self._replicates:
            scores, quick = self.scores, needed in QUICK
            self._replicates.update(replicates(*scores, quick=quick) if scores else self._shares())
        return self._replicates

    def _shares(self) -> dict[str, Floats]:
        images = self.provenance.data[0].count
        # Which images were right is not stored, so each method has resamples of its own.
        stream = crc32(" ".join(self.description.cell).encode())
        return {name: share_replicates(v, images, stream) for name, v in self.values.items()}


@dataclass(frozen=True, eq=False)
class Result:
    """Every seed of one cell, lowest first."""

    cell: Cell
    trials: tuple[Trial, ...]
    # Where it was made otherwise than the cells beside it.
    mixtures: tuple[Deviation, ...] = ()
    # The name of the folder that it lies in.
    preset: str = ""
    # By metric: those that have been worked out, or read back from an earlier rendering.
    intervals: dict[str, Interval] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def values(self) -> dict[str, float]:
        """Each metric's mean over the seeds."""
        metrics = self.trials[0].values
        return {name: fmean(trial.values[name] for trial in self.trials) for name in metrics}

    def replicates(self, metric: str) -> Floats:
        """The mean over the seeds, under each resample. Seeds share their test images."""
        each = [trial.replicates(metric)[metric] for trial in self.trials]
        mean: Floats = each[0] if len(each) == 1 else np.mean(each, axis=0)
        return mean

    def interval(self, metric: str) -> Interval:
        """What other test images could give with these same networks."""
        if metric not in self.intervals:
            self.intervals[metric] = interval(self.values[metric], self.replicates(metric))
        return self.intervals[metric]

    def spread(self, metric: str) -> float | None:
        """The standard deviation over the seeds, if there are several."""
        values = [trial.values[metric] for trial in self.trials]
        return stdev(values) if len(values) > 1 else None

    def number(self, name: str) -> float | None:
        """A metric, or the mean of a figure that the detector or its verifier recorded."""
        if name in self.values:
            return self.values[name]
        details = [trial.recorded for trial in self.trials]
        return fmean(each[name] for each in details) if all(name in d for d in details) else None

    @cached_property
    def deviations(self) -> tuple[Deviation, ...]:
        return deviations(self.cell, self.trials[0].provenance) + self.mixtures

    @property
    def scores(self) -> tuple[Scores, Scores]:
        """The positives and negatives of the lowest seed."""
        scores = self.trials[0].scores
        assert scores is not None, "an accuracy has no scores"
        return scores

    @property
    def seeds(self) -> list[int]:
        return [trial.description.seed for trial in self.trials]


@dataclass(frozen=True, eq=False)
class Results:
    """Of one run, or the best evidence for each cell among several."""

    run: Run
    by_cell: dict[Cell, Result]
    # The real runs of its results folder, with its own.
    peers: "tuple[Results, ...]" = ()
    is_merged: bool = False

    @property
    def name(self) -> str:
        """Of its folder, which is its preset's unless someone has renamed it."""
        first = None if self.is_merged else next(iter(self.by_cell.values()), None)
        return (first and first.preset) or self.run.preset

    @property
    def known(self) -> "tuple[Results, ...]":
        """Every run that may bear on how firm a verdict is."""
        return self.peers or (self,)

    @cached_property
    def sources(self) -> "tuple[Results, ...]":
        """The runs that its verdicts come from."""
        drawn_on = self.peers if self.is_merged else ()
        return tuple(replace(run, peers=self.peers) for run in drawn_on) or (self,)

    def answer(self, cell: Cell) -> Result | None:
        """What to hold against a paper's cell: the official sets, or else a stand-in."""
        if self.run.toy_data:
            return None
        negatives = [cell.negative, *stand_ins(cell.negative)]
        candidates = (cell._replace(negative=name) for name in negatives)
        return next((self.by_cell[c] for c in candidates if c in self.by_cell), None)

    def shown(self, cell: Cell) -> Result | None:
        """What tables and figures show for a paper's cell: in a toy run, the toy counterpart."""
        if not self.run.toy_data:
            return self.answer(cell)
        in_dist, negative = self.shown_in_dist(cell.in_dist), self.shown_negative(cell.negative)
        return self.by_cell.get(cell._replace(in_dist=in_dist, negative=negative))

    @property
    def descriptions(self) -> list[Description]:
        return [trial.description for result in self.by_cell.values() for trial in result.trials]

    @property
    def warnings(self) -> list[str]:
        found = {mixture.detail for result in self.by_cell.values() for mixture in result.mixtures}
        return [
            f"These results come from several trainings or settings: {detail}. "
            "To measure all cells alike, run again with remeasure=true."
            for detail in sorted(found)
        ]

    def shown_in_dist(self, name: str) -> str:
        return TOY_IN_DIST.get(name, name) if self.run.toy_data else name

    def shown_negative(self, name: str) -> str:
        return TOY_NEGATIVES.get(name, name) if self.run.toy_data else name

    def why_unanswered(self, cell: Cell) -> str:
        if self.run.toy_data:
            return "toy results are never compared with published numbers"
        needs = [cell.in_dist, f"{cell.in_dist} captions"]
        if cell[:2] in ACCURACY:
            needs.append(checkpoint_name(*cell[:2]))
        # With a stand-in at hand, the official set's absence is not what keeps a cell empty.
        if self._measured_negatives.isdisjoint(stand_ins(cell.negative)):
            needs.append(cell.negative)
        for name in needs:
            if name in self.run.unavailable:
                return f"{name} was not available: {self.run.unavailable[name]}"
        return "not measured" if self.is_merged else "not measured in this run"

    @cached_property
    def with_several_seeds(self) -> list[Result]:
        return [result for result in self.by_cell.values() if len(result.trials) > 1]

    @cached_property
    def on_each_classifier(self) -> dict[tuple[str, ...], list[Result]]:
        """By negative, method and validation."""
        found = defaultdict[tuple[str, ...], list[Result]](list)
        for cell, result in self.by_cell.items():
            found[cell[2:]].append(result)
        return dict(found)

    @cached_property
    def _measured_negatives(self) -> set[str]:
        return {cell.negative for cell in self.by_cell}


def resample(results: Iterable[Result]) -> None:
    """Make the replicates of many cells ahead of their use, on every CPU."""
    due = (result for result in results if result.intervals.keys() != result.values.keys())
    trials = [trial for result in due for trial in result.trials]
    with ThreadPoolExecutor(usable_cpus()) as pool:
        list(pool.map(Trial.replicates, trials))


def gather(measurements: list[Measurement], preset: str = "") -> dict[Cell, Result]:
    trials: dict[Cell, list[Trial]] = defaultdict(list)
    tested = {
        (*made.cell[:2], made.cell.method, made.provenance.classifier.fingerprint): made.values
        for made in (measurement.description for measurement in measurements)
        if not made.cell.negative
    }
    for measurement in sorted(measurements, key=lambda m: m.description.seed):
        description, pairs = measurement.description, measurement.pairs()
        network = description.provenance.classifier
        named = method_of(description.cell).classifier
        values = tested.get((*description.cell[:2], named, network.fingerprint), {})
        accuracy = values.get("test_accuracy", network.held_out.get("accuracy"))
        found = {cell: Trial(description, scores, accuracy) for cell, scores in pairs.items()}
        # That no attempt got through is a finding, though it leaves no scores.
        if measurement.detection is None or (description.cell.negative in BUDGETS and not pairs):
            found[description.cell] = Trial(description, None, accuracy)
        for cell, trial in found.items():
            if not any(map(trial.repeats, trials[cell])):
                trials[cell].append(trial)
    for seeds in trials.values():
        require_same_settings([trial.description for trial in seeds])
    mixed = mixtures(measurement.description for measurement in measurements)
    return {
        cell: Result(cell, tuple(seeds), tuple(mixed.get(seeds[0].description.cell, ())), preset)
        for cell, seeds in sorted(trials.items())
    }


def results_in(root: Path, run: Run | None = None) -> Results:
    """`run` takes the place of the folder's own `run.json`."""
    by_cell = gather(load_measurements(root), root.resolve().name)
    toy = bool(by_cell) and all(map(is_toy, by_cell))
    return Results(run or load_run(root, toy_data=toy), by_cell)
