"""The arithmetic that a preset's training takes, which bounds its time on any device.

It counts convolutions and matrix products, and leaves out the two networks of captions.
"""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.workload import Workload, as_usual
from oodrepro.config.specs import TrainingSpec
from oodrepro.data.catalogue import SETS, is_captioned
from oodrepro.training.loop import backpropagate
from oodrepro.training.networks import build_network
from oodrepro.workflow.plan import Plan

COLUMNS = ("name", "device", "networks", "petaflop")

_BATCH = 2


def training_flop(spec: TrainingSpec) -> int:
    entry = SETS[spec.in_dist]
    network = as_usual(build_network(spec, entry.classes, torch.device("cpu")))
    with FlopCounterMode(display=False) as counter:
        backpropagate(network, torch.rand(_BATCH, 3, 32, 32), torch.arange(_BATCH))
    images = spec.train or entry.sizes["train"] - spec.held_out
    flop: int = counter.get_total_flops() // _BATCH * images * spec.recipe.epochs
    return flop


def measure(workload: Workload) -> Iterator[tuple[str, int, float]]:
    networks, flop = Counter[str](), Counter[str]()
    # In a folder with no measurements, so that every cell is pending.
    plan = Plan(workload.settings.model_copy(update={"results_dir": Path(os.devnull)}))
    plan.needed_by("compare")
    for job in plan.jobs.values():
        if isinstance(spec := job.spec, TrainingSpec) and not is_captioned(spec.in_dist):
            name = spec.backbone or spec.name
            networks[name] += 1
            flop[name] += training_flop(spec)
    return ((name, count, flop[name] / 1e15) for name, count in networks.items())
