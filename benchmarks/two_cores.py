"""A scoring job's pass through a full-size DenseNet-100, with one free core and with two.

It needs two idle cores, and no data: the time does not depend on the weights or on the images.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch

from benchmarks.race import Race, timed
from benchmarks.tables import COLUMNS, record
from benchmarks.workload import as_loaded
from oodrepro.compute.runtime import HOST, environment
from oodrepro.config.settings import Settings
from oodrepro.core.processors import keep_freed_memory, usable_cpus
from oodrepro.detectors.probe import Probe
from oodrepro.methods.networks import PLAIN, training_spec
from oodrepro.training.classification import Classifier
from oodrepro.training.networks import build_network
from oodrepro.workflow.free_cores import CORES, map_on_free_cores
from oodrepro.workflow.layout import Layout

_IMAGES, _REPEATS = 400, 3


def race(settings: Settings, count: int, repeats: int) -> Race:
    spec = training_spec(PLAIN, "cifar10", "densenet100", 0, settings)
    model = as_loaded(build_network(spec, 10, HOST))
    assert isinstance(model, Classifier)
    images = torch.randint(256, (count, 3, 32, 32), dtype=torch.uint8)

    def on(cores: int) -> tuple[float, torch.Tensor]:
        with patch.dict(os.environ, {CORES: str(cores)}):
            return timed(lambda: Probe(model).tensors(images).logits, repeats)

    with TemporaryDirectory() as folder:
        model.map_parts = map_on_free_cores(Layout(Path(folder)), threads=1)
        (our_time, shared), (their_time, alone) = on(2), on(1)
    answers = f"logits at most {(shared - alone).abs().max():g} apart"
    return Race(our_time, their_time, torch.equal(shared, alone), answers)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.two_cores", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder")
    out = parser.parse_args().out
    if usable_cpus() < 2:
        sys.exit("Error: this process may use only one core. Give it two.")
    keep_freed_memory()
    torch.set_num_threads(1)
    ours, baseline, agree, answers = race(Settings(), _IMAGES, _REPEATS)
    print(f"two_cores: {answers}", flush=True)
    if not agree:
        sys.exit("Error: the two sides disagree, so no time is recorded.")
    row = ("two_cores", f"{environment(HOST).device}, threads=1", ours, baseline, baseline / ours)
    record(out / "benchmarks.csv", COLUMNS, [row])


if __name__ == "__main__":
    main()
