"""Fit, measure, time and save each detector of an evaluation, on one bench."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from oodrepro.adapters.tapped import TappedModel
from oodrepro.config.settings import Settings
from oodrepro.config.specs import MethodSpec, TrainingSpec
from oodrepro.core.cells import ATTACKS, MISTAKES, Cell
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import DataRecord, NetworkRecord
from oodrepro.data.images import ImageSource
from oodrepro.data.splits import Indices, validation_and_test
from oodrepro.detectors.probe import Probe
from oodrepro.evaluation.run import FEWEST_FOR_A_FIGURE, RATES, VERIFIERS, Run
from oodrepro.guard.calibration import Fresh, Observed
from oodrepro.guard.good_images import Good
from oodrepro.guard.making import TrainingSet, guard_of, own_network
from oodrepro.guard.own_detector import with_pinned_encoder
from oodrepro.guard.record import reads_model
from oodrepro.guard.references import References, references_needed
from oodrepro.guard.related import new_scenes
from oodrepro.guard.verifier_file import write_guard
from oodrepro.measure.attacks import AttackSet, TooFewSuccessesError, attack_set
from oodrepro.measure.bench import Bench
from oodrepro.measure.cells import Fitted, fit_detector, measure_cell
from oodrepro.measure.networks import Trained
from oodrepro.measure.pictures import galleries
from oodrepro.measure.timing import ONE_BY_ONE, milliseconds_an_image
from oodrepro.measurements import Measurement, save_measurement
from oodrepro.methods.networks import PLAIN, options
from oodrepro.methods.own import learns_from_validation
from oodrepro.methods.specs import method_spec
from oodrepro.report.galleries import GALLERIES, illustrated, save_galleries
from oodrepro.training.objective import Objective

logger = logging.getLogger(__name__)


@dataclass
class Evaluator:
    model: TappedModel
    classifier: NetworkRecord
    probe: Probe
    # By name and split.
    sets: Mapping[tuple[str, str], tuple[ImageSource, DataRecord]]
    training_set: TrainingSet
    # The in-distribution test set, from which the guards are calibrated.
    tested: Good
    settings: Settings
    root: Path
    # What it finds of each method is added to this.
    outcome: Run
    _networks: dict[str, tuple[Trained, Objective]] = field(default_factory=dict)
    # One row of each scene in `tested`, as each encoder sees them, or none.
    _scenes: dict[str | None, Indices] = field(default_factory=dict)

    @cached_property
    def bench(self) -> Bench:
        splits, device = self.settings.splits, self.probe.device
        return Bench(
            self.classifier, self.probe, splits, device, lambda *at: self.sets[at], self._attack
        )

    def _attack(self, name: str) -> AttackSet:
        bench, attacks = self.bench, self.settings.attacks
        settings, halves = options(getattr(attacks, name)), (bench.validation, bench.test)
        made = attack_set(name, settings, self.model, *halves, attacks.images, bench.seed)
        return made._replace(images={k: self.probe.store.kept(v) for k, v in made.images.items()})

    def _possible(self, cells: list[Cell]) -> list[Cell]:
        """Without an attack that fools too few images, and whatever is tuned on it."""
        for name in ATTACKS:
            try:
                if any(name in cell.attacks() for cell in cells):
                    self.bench.attacks(name)
            except TooFewSuccessesError as error:
                logger.warning("%s It is left out, with whatever is tuned on it.", error.finding)
                reason = f"It is tuned on {name}. {error.finding}"
                self.outcome.left_out.update(
                    {c.method: reason for c in cells if c.tuned_on() == name}
                )
                cells = [cell for cell in cells if name not in cell.attacks()]
        return cells

    def _network(self, spec: TrainingSpec) -> tuple[Trained, Objective]:
        """One for all the variants of a method, so that they share their work."""
        if spec.key not in self._networks:
            held_out, device = self.bench.training[1], self.bench.device
            self._networks[spec.key] = own_network(spec, self.training_set, held_out, device)
        return self._networks[spec.key]

    def _passing(self, references: References, found: Measurement) -> Iterator[tuple[float, float]]:
        """At each rate that it has the images for."""
        name, detection = found.description.cell.negative, found.detection
        assert detection
        if name == MISTAKES:
            labels = self.probe.predict(self.bench.test.images).numpy()[~detection.correct]
        else:
            labels = self.probe.predict(self.bench.negatives(name).test).numpy()
        p_values = references.p_values(detection.negative, labels)
        for rate in RATES:
            if len(references.scores) >= references_needed(rate):
                yield rate, 100 * float(replace(references, keep=rate).accepts(p_values).mean())

    def _observed(self, fitted: Fitted, cell: Cell) -> Observed:
        """The model may have trained on the held-out images, so only the `id` images calibrate."""
        bench, detector, splits = self.bench, fitted.detector, self.settings.splits
        tuning, rows = validation_and_test("", len(self.tested.names), splits.validation, None)
        parts = [Fresh(detector, bench.test, self.tested.take(rows).names)]
        if not (cell.tuned_on() or learns_from_validation(fitted.spec)):
            parts.append(Fresh(detector, bench.validation, self.tested.take(tuning).names))
            rows = np.append(rows, tuning)
        reads = reads_model(cell.method, fitted.spec)
        seen = Observed.of(parts, len(self.training_set.classes), reads_model=reads)
        if (encoder := fitted.spec.encoder) not in self._scenes:
            self._scenes[encoder] = new_scenes(detector, self.tested, self.tested.labels, 0)
        return seen.take(np.flatnonzero(np.isin(rows, self._scenes[encoder])))

    def _save(
        self, fitted: Fitted, trained: Trained | None, measured: list[Measurement], cell: Cell
    ) -> None:
        bench, name = self.bench, cell.method
        try:
            guard = guard_of(
                name,
                fitted,
                self.model,
                self._observed(fitted, cell),
                self.training_set,
                device=bench.device,
                trained=trained,
            )
            write_guard(self.root / VERIFIERS / name, guard)
        except UserError as error:
            logger.warning("%s", error)
            # A second line names images, which the report must not.
            self.outcome.unsaved[name] = str(error).partition("\n")[0]
            return
        passing = self.outcome.passing[name] = {}
        for found in measured:
            for rate, share in self._passing(guard.calibration.given, found):
                passing.setdefault(rate, {})[found.description.cell.negative] = round(share, 2)

    def _has_enough(self, found: Measurement) -> bool:
        cell = found.description.cell
        count = min(map(len, found.pairs().get(cell, [()])))
        if found.detection and count < FEWEST_FOR_A_FIGURE:
            self.outcome.too_few[cell.negative] = count
            return False
        return True

    def _measure(self, name: str, spec: MethodSpec, cells: list[Cell]) -> list[Measurement]:
        trained, network = self._network(spec.verifier) if spec.verifier else (None, None)
        bench, since, measured = self.bench, time.perf_counter(), []
        record = trained.record if trained else None
        fitted = fit_detector(spec, self.probe, *bench.learned_from(spec), network, record)
        for cell in cells:
            measured.append(measure_cell(bench, fitted, cell, since))
            since = time.perf_counter()
        measured = list(filter(self._has_enough, measured))
        if cells[0].negative:
            self.outcome.milliseconds[name] = milliseconds_an_image(bench, fitted, ONE_BY_ONE) or 0
            self._save(fitted, trained, measured, cells[0])
        return measured

    def run(self, cells: list[Cell], specs: Mapping[str, MethodSpec]) -> None:
        """A detector that fails is left out, and the rest go on."""
        cells, bench, measured = self._possible(cells), self.bench, list[Measurement]()
        for name in dict.fromkeys(cell.method for cell in cells):
            try:
                spec = with_pinned_encoder(specs[name])
                measured += self._measure(name, spec, [c for c in cells if c.method == name])
            except (UserError, torch.linalg.LinAlgError) as error:  # type: ignore[attr-defined]
                logger.warning("Skipped %s. %s", name, error)
                self.outcome.left_out[name] = str(error)
        if self.outcome.milliseconds.keys().isdisjoint(specs):
            reasons = (f"{name}: {reason}" for name, reason in self.outcome.left_out.items())
            raise UserError(" ".join(["No detector could run.", *reasons]))
        plain = method_spec(PLAIN, bench.in_dist, bench.seed, self.settings)
        measured += self._measure(PLAIN, plain, [Cell(*cells[0][:2], "", PLAIN, "")])
        for measurement in measured:
            save_measurement(self.root, measurement)
        by_cell = {each.description.cell: each for each in measured}
        attacks = sorted({name for cell in by_cell for name in cell.attacks()})
        shown = [by_cell[cell] for cell in illustrated(by_cell)]
        pictured = {name: options(getattr(self.settings.attacks, name)) for name in attacks}
        if self.training_set.names is not None and not (self.root / GALLERIES).exists():
            save_galleries(self.root / GALLERIES, galleries(bench, shown, pictured))
