"""Gather the report's pictures."""

import torch

from oodrepro.config.specs import ScoringSpec
from oodrepro.formats.weights import load_network
from oodrepro.measure.pictures import galleries
from oodrepro.measurements import load_measurement, measurement_path
from oodrepro.report.galleries import GALLERIES, save_galleries
from oodrepro.training.dvn import DeepVerifier
from oodrepro.workflow.jobs.score import bench_of
from oodrepro.workflow.layout import Layout


def run(spec: ScoringSpec, layout: Layout, device: torch.device) -> None:
    bench = bench_of(spec, layout, device)
    shown = [load_measurement(measurement_path(layout.root, c, bench.seed)) for c in spec.cells]
    attacks = {name: attack.settings for name, attack in spec.attacks.items()}
    verifiers = (method.verifier for method in spec.methods.values() if method.verifier)
    network = next((load_network(layout.weights(each), device) for each in verifiers), None)
    assert network is None or isinstance(network, DeepVerifier)
    save_galleries(layout.root / GALLERIES, galleries(bench, shown, attacks, network))
