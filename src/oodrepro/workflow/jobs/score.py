"""Measure the pending cells of one classifier."""

import os
import time
from dataclasses import replace
from functools import cache
from itertools import groupby

import torch

from oodrepro.config.specs import ScoringSpec
from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.core.provenance import AttackRecord
from oodrepro.core.storage import load_arrays
from oodrepro.data.images import load_images
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.store import Store
from oodrepro.formats.weights import load_network
from oodrepro.measure.attacks import AttackSet
from oodrepro.measure.bench import Bench
from oodrepro.measure.cells import fit_detector, measure_cell
from oodrepro.measure.timing import milliseconds_an_image
from oodrepro.measurements import measurement_path, remove_unused_clean_scores, save_measurement
from oodrepro.networks.model import BuiltInModel
from oodrepro.training.captioner import Captioner
from oodrepro.workflow.classifiers import load_model
from oodrepro.workflow.free_cores import map_on_free_cores
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.staleness import stored


def bench_of(spec: ScoringSpec, layout: Layout, device: torch.device) -> Bench:
    def attack(name: str) -> AttackSet:
        header, arrays = load_arrays(layout.attack(spec.attacks[name]), "attack")
        return AttackSet(
            AttackRecord(**header), {k: torch.from_numpy(v) for k, v in arrays.items()}
        )

    record = layout.network_record(spec.classifier)
    if spec.classifier.backbone == CAPTIONER:
        captioner = load_network(layout.weights(spec.classifier), device)
        assert isinstance(captioner, Captioner)
        probe = Probe(answer=captioner.encoded_captions)
    else:
        # A CPU takes minutes to pass a training set through a full-size network, in every slice.
        passes = layout.passes(record.fingerprint) if record.is_released else None
        model = load_model(spec.classifier, layout, device)
        # A user's model need not be safe to call from several threads.
        if isinstance(model, BuiltInModel) and device.type == "cpu":
            model.map_parts = map_on_free_cores(layout, torch.get_num_threads())
        probe = Probe(model, store=Store(passes, renews=spec.remeasure))
    return Bench(
        record, probe, spec.splits, device, lambda *at: load_images(layout.images(*at)), attack
    )


def _is_pending(cell: Cell, spec: ScoringSpec, layout: Layout) -> bool:
    found = stored(cell, spec.classifier.seed, layout)
    return found is None or found.key in spec.replaces


def run(spec: ScoringSpec, layout: Layout, device: torch.device) -> None:
    if any(method.encoder for method in spec.methods.values()):
        # The rule `download` has fetched it, and this machine may have no network.
        os.environ["HF_HUB_OFFLINE"] = "1"
    bench = bench_of(spec, layout, device)
    # One object for each network, so that the variants of a method share their work.
    networks = cache(lambda path: load_network(path, device))
    pending = sorted((c for c in spec.cells if _is_pending(c, spec, layout)), key=lambda c: c[3:])
    for name, cells in groupby(pending, lambda cell: cell.method):
        method, since = spec.methods[name], time.perf_counter()
        own = method.verifier
        network = (networks(layout.weights(own)), layout.network_record(own)) if own else ()
        fitted = fit_detector(method, bench.probe, *bench.learned_from(method), *network)
        costs: dict[str, float | None] = {}
        for cell in cells:
            measured = measure_cell(bench, fitted, cell, since, spec.adaptive.get(cell.negative))
            if cell.negative:
                if cell.validation not in costs:
                    costs[cell.validation] = milliseconds_an_image(bench, fitted)
                timed = {"milliseconds": costs[cell.validation]}
                measured = replace(
                    measured, description=measured.description.model_copy(update=timed)
                )
            # Asked again, since a slice may have been copied in while this cell was scored.
            if _is_pending(cell, spec, layout):
                save_measurement(layout.root, measured)
            since = time.perf_counter()
        remove_unused_clean_scores(
            measurement_path(layout.root, cell, bench.seed).parent, bench.seed
        )
