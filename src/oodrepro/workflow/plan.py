"""Which cells of a target are pending, and the jobs that measure them. It changes no file."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from oodrepro.config.settings import Settings
from oodrepro.config.specs import (
    AnyNetwork,
    AttackSpec,
    DownloadSpec,
    ImagesSpec,
    ReleasedSpec,
    RenderSpec,
    ScoringSpec,
    Spec,
)
from oodrepro.core.addresses import hub_address
from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.core.errors import UserError
from oodrepro.core.storage import digest
from oodrepro.data.catalogue import evaluation_split, is_captioned, training_split
from oodrepro.data.images import load_data_record
from oodrepro.evaluation.run import load_run
from oodrepro.measurements import Description, load_clean
from oodrepro.methods.library import LIBRARY, PACKAGE
from oodrepro.methods.networks import OWN_LOSS
from oodrepro.papers.leaderboard import LEADERBOARD, leaderboard_cells
from oodrepro.papers.registry import ARTEFACTS, TABLES_AND_FIGURES, every_cell
from oodrepro.report.galleries import illustrated
from oodrepro.report.stamps import STAMP, is_current, is_report_due, preset_state
from oodrepro.workflow.advice import advice
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.names import check_names, unanswered
from oodrepro.workflow.selection import Selection, with_accuracies, with_losses
from oodrepro.workflow.specs import Specs, narrowed
from oodrepro.workflow.staleness import Staleness, stored
from oodrepro.workflow.work_files import UNUSABLE, holds


class Job(NamedTuple):
    spec: Spec | None
    inputs: list[Path]


def has_listings(spec: RenderSpec, root: Path, state: str) -> bool:
    """Whether the CSV files are current. What data this machine lacks does not outdate them."""
    stored = load_run(root, toy_data=False).model_dump()
    is_alike = all(stored[key] == spec.run[key] for key in spec.run.keys() - {"unavailable"})
    return is_alike and is_current(root / STAMP, state, root)


def is_rendered(spec: RenderSpec, layout: Layout) -> bool:
    root, stamp = layout.root, layout.stamp(spec.target)
    if not stamp.exists():
        return False
    state = preset_state(root)
    is_done = is_current(stamp, state, root) and has_listings(spec, root, state)
    return is_done and not (spec.target == "report" and is_report_due(root))


class Plan:
    """It grows with each target that Snakemake asks about."""

    def __init__(self, settings: Settings) -> None:
        check_names(settings)
        self.settings, self.specs = settings, Specs(settings)
        self.layout = Layout(settings.results_dir / settings.preset, settings.data_dir)
        self.selection = Selection(settings, self.layout.root)
        # By output, each after those that it reads.
        self.jobs: dict[Path, Job] = {}
        # What the user should know before the run starts.
        self.notes: dict[str, None] = {}
        self._staleness = Staleness(self.specs, self.layout)
        self._stored = cache(partial(stored, layout=self.layout, read_clean=cache(load_clean)))
        # No earlier run's marker can pass for this one's.
        self._run = uuid4().hex[:8]
        # The marker of the job that measures each pending cell and seed.
        self._markers: dict[tuple[Cell, int], Path] = {}

    def cells(self, target: str) -> list[Cell]:
        """Refuses a name in the settings that no cell of the whole run answers."""
        settings, selection, is_whole = (
            self.settings,
            self.selection,
            target not in TABLES_AND_FIGURES,
        )
        if target == LEADERBOARD:
            asked = selection.asked(leaderboard_cells(settings, settings.backbones))
        else:
            asked = selection.asked(every_cell(settings) if is_whole else ARTEFACTS[target].cells)
        if asked and target not in ARTEFACTS:
            asked = sorted(with_accuracies(with_losses(asked, settings)))
        missed = ", ".join(unanswered(settings, asked))
        complaint = f"No cell of {target} is left" + f" that has {missed}" * bool(missed)
        if not asked or (missed and is_whole):
            raise UserError(f"{complaint}. Widen datasets, backbones, methods or negatives.")
        cells = selection.possible(asked)
        if missed:
            self.notes[f"{complaint}."] = None
        if len(cells) < len(asked):
            lacking = ", ".join(sorted(selection.unavailable))
            self.notes[
                f"Cells left out for lack of: {lacking}. To add one, put it in data_dir."
            ] = None
        self.notes |= dict.fromkeys(advice(target, cells, settings, self.layout.root))
        if not find_spec(PACKAGE):
            cells = self._without_the_library(cells)
        return cells

    def _without_the_library(self, cells: list[Cell]) -> list[Cell]:
        """One that was asked for by name stays, and its job says what to install."""
        unasked = LIBRARY.keys() - set(self.settings.methods)
        kept = [c for c in cells if c.method not in unasked or self._stored(c, 0)]
        if len(kept) < len(cells):
            self.notes["To measure pytorch-ood's detectors, install the extra pytorch-ood."] = None
        return kept

    def _marker(self, rule: str, name: str | Path, spec: Spec | None, *inputs: Path) -> Path:
        key = digest([self._run, spec and spec.key])
        path = self.layout.markers / rule / f"{name}.{key}"
        self.jobs[path] = Job(spec, sorted(set(inputs)))
        return path

    def _checked(self) -> Path:
        return self._marker("check", "device", None)

    def _file(self, output: Path, spec: Spec, *inputs: Path) -> Path:
        """An outdated one waits for a marker, so Snakemake makes it even if it exists."""
        if output not in self.jobs:
            due = [] if holds(spec, self.layout) else [self._checked()]
            self.jobs[output] = Job(spec, [*inputs, *due])
        return output

    def _download(self, name: str) -> Path:
        spec = DownloadSpec(name=name, offline=self.settings.offline)
        return self._marker("download", digest(name), spec, self._checked())

    def _images(self, spec: ImagesSpec) -> Path:
        return self._file(self.layout.images(spec.name, spec.split), spec)

    def _test_images(self, name: str) -> Path:
        return self._images(self.specs.images(name, evaluation_split(name)))

    def _training_images(self, name: str) -> Path:
        captions = is_captioned(name)
        spec = self.specs.images(name, training_split(name), needs_captions=captions)
        # It may be planned already as negatives, which can do without captions.
        output = self._images(spec)
        self.jobs[output] = self.jobs[output]._replace(spec=spec)
        return output

    def _weights(self, spec: AnyNetwork) -> Path:
        inputs = [self._training_images(spec.in_dist)]
        if isinstance(spec, ReleasedSpec):
            inputs.append(self._test_images(spec.in_dist))
            if not self.layout.released(spec).exists() and not holds(spec, self.layout):
                inputs.append(self._download(spec.options["checkpoint"]))
        if spec.name == OWN_LOSS and not holds(spec, self.layout):
            # Only loading it tells whether it can be trained. That takes torch.
            from oodrepro.training.own_loss import load_loss

            load_loss(spec.options)
        return self._file(self.layout.weights(spec), spec, *inputs)

    def _attack(self, spec: AttackSpec) -> Path:
        weights, images = self._weights(spec.classifier), self._test_images(spec.classifier.in_dist)
        return self._file(self.layout.attack(spec), spec, weights, images)

    def _bench(self, spec: ScoringSpec) -> list[Path]:
        verifiers = filter(None, (method.verifier for method in spec.methods.values()))
        sets = {spec.classifier.in_dist, *(n for cell in spec.cells for n in cell.image_sets())}
        weights = map(self._weights, (spec.classifier, *verifiers))
        return [self._checked(), *weights, *map(self._test_images, sorted(sets))]

    def _score(self, spec: ScoringSpec) -> Path:
        network = spec.classifier
        encoders = {method.encoder for method in spec.methods.values() if method.encoder}
        return self._marker(
            "score",
            Path(network.in_dist, network.backbone, f"{spec.group}.seed{network.seed}"),
            spec,
            *self._bench(spec),
            self._training_images(network.in_dist),
            *map(self._attack, spec.attacks.values()),
            *(self._download(name) for name in sorted(encoders) if hub_address(name)),
        )

    def _measured(self, scoring: list[ScoringSpec]) -> list[Path]:
        """The markers of the pending cells. Refuses to replace any without leave."""
        settings, markers, conflicts = self.settings, [], []
        for spec in scoring:
            seed = spec.classifier.seed
            pending: dict[Cell, Description | None] = {}
            for cell in spec.cells:
                if (cell, seed) in self._markers:
                    markers.append(self._markers[cell, seed])
                elif not (found := self._stored(cell, seed)) or settings.remeasure:
                    pending[cell] = found
                elif conflict := self._staleness.conflict(found, spec):
                    pending[cell] = found
                    conflicts.append(f"{' '.join(filter(None, cell))} (seed {seed}) has {conflict}")
            if pending:
                replaces = tuple(found.key for found in pending.values() if found)
                changes = {"replaces": replaces, "remeasure": settings.remeasure}
                job = narrowed(spec, list(pending)).model_copy(update=changes)
                markers.append(self._score(job))
                self._markers |= {(cell, seed): markers[-1] for cell in pending}
        if conflicts:
            count = f"{len(conflicts)} measurement{'s' * (len(conflicts) > 1)}"
            what = f"{count} in {self.layout.root}, made with other weights, settings or code."
            what += f" For example, {conflicts[0]}."
            if not settings.replace:
                raise UserError(
                    f"This run would replace {what} Add replace=true to --config to overwrite, "
                    "or choose another results_dir."
                )
            self.notes[f"This run replaces {what}"] = None
        return sorted({*markers, *map(self._images, self._staleness.reread)})

    def _is_at_hand(self, cell: Cell, spec: ScoringSpec) -> bool:
        """Whether this run or this folder has the very weights and images of a cell."""
        layout, seed = self.layout, spec.classifier.seed
        if (cell, seed) in self._markers or not (found := self._stored(cell, seed)):
            return True
        made, networks = found.provenance, (spec.classifier, spec.methods[cell.method].verifier)
        with suppress(*UNUSABLE):
            held = [layout.network_record(network).fingerprint for network in networks if network]
            sets = (*made.data, made.classifier.data)
            return held == [network.fingerprint for network in made.networks] and all(
                load_data_record(layout.images(data.name, data.split)) == data for data in sets
            )
        return False

    def _pictures(self, scoring: Iterable[ScoringSpec], measured: list[Path]) -> list[Path]:
        """Of the classifier that has the most cells at hand. Nothing is trained for them alone."""
        by_classifier: dict[str, list[ScoringSpec]] = {}
        for spec in (spec for spec in scoring if spec.classifier.backbone != CAPTIONER):
            weights = self.layout.weights(spec.classifier)
            if not (weights in self.jobs or weights.exists()):
                continue
            if cells := [cell for cell in spec.cells if self._is_at_hand(cell, spec)]:
                by_classifier.setdefault(spec.classifier.key, []).append(narrowed(spec, cells))
        if not by_classifier:
            return []
        specs = max(by_classifier.values(), key=lambda each: sum(len(s.cells) for s in each))
        shown = {
            "cells": tuple(illustrated(cell for spec in specs for cell in spec.cells)),
            "methods": {n: m for spec in specs for n, m in spec.methods.items() if n == "dvn"},
            "attacks": {name: attack for spec in specs for name, attack in spec.attacks.items()},
        }
        spec = specs[0].model_copy(update=shown)
        return [self._marker("pictures", "report", spec, *measured, *self._bench(spec))]

    def needed_by(self, target: str) -> list[Path]:
        """Only its stamp, if `compare` or `report` is up to date. Tables are always shown."""
        settings, cells = self.settings, self.cells(target)
        measured = self._measured(scoring := self.specs.scoring(cells))
        run = settings.model_dump(include={"preset", "toy_data", "tolerance"})
        run["titles"] = settings.own.titles
        run["unavailable"] = self.selection.still_unavailable(cells)
        spec = RenderSpec(
            target=target, run=run, methods=settings.methods, negatives=settings.negatives
        )
        with suppress(*UNUSABLE):
            if not measured and is_rendered(spec, self.layout):
                return [self.layout.stamp(target)]
        pictures = self._pictures(scoring, measured) if target == "report" else []
        return [self._marker("render", target, spec, *measured, *pictures)]
