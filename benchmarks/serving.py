"""The default guard as an exported file, against `Verifier`. Its negatives are CIFAR-100."""

import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image

import oodrepro
from benchmarks.race import Race, auroc, timed
from benchmarks.workload import Workload, as_pixels
from oodrepro.detectors.encoded import evenly_chosen
from oodrepro.guard.portable.runtime import session
from oodrepro.training.objective import Examples

_SERVE = Path(__file__).parents[1] / "examples" / "serve.py"
_CHECK = "import oodrepro, sys; print(oodrepro.Verifier(sys.argv[1]).check(sys.argv[2])[0].label)"
# A process inherits its parent's peak, so a small one stands in between.
_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
_FITTED = 200
INT8_AUROC_LOSS = 0.5


@cache
def _exported(workload: Workload) -> TemporaryDirectory[str]:
    root = Path((folder := TemporaryDirectory()).name)
    for name, (images, labels) in (("train", workload.train), ("test", workload.test)):
        rows = evenly_chosen(labels, _FITTED)
        np.savez(root / name, x=as_pixels(images[rows]), y=labels[rows].numpy())
    encoder = workload.settings.pretrained_verifier.encoder
    oodrepro.fit(root / "train.npz", root / "guard", encoder=encoder, device="cpu")
    oodrepro.export(root / "guard", root / "guard.onnx")
    oodrepro.export(root / "guard", root / "int8.onnx", int8=True, calibration=root / "test.npz")
    Image.fromarray(as_pixels(workload.test.images[-1:])[0]).save(root / "image.jpg")
    return folder


@cache
def _started(workload: Workload) -> list[tuple[float, float, list[str]]]:
    """Of each side: the seconds, the peak in MB, and the words of the verdict."""
    root = Path(_exported(workload).name)

    def start(*words: str | Path) -> tuple[float, float, list[str]]:
        command = [sys.executable, "-c", _PEAK, sys.executable, *words, root / "image.jpg"]
        seconds, printed = timed(
            lambda: subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL),
            workload.sizes.repeats,
        )
        *verdict, peak = printed.split()
        return seconds, int(peak) * 1024 / 1e6, verdict

    return [start(_SERVE, root / "guard.onnx"), start("-c", _CHECK, root / "guard")]


def cold_start(workload: Workload, *, memory: bool = False) -> Race:
    """From the start of a process to its first verdict."""
    ours, theirs = _started(workload)
    found = ours[2][1], theirs[2][0]
    costs = (ours[1], theirs[1]) if memory else (ours[0], theirs[0])
    return Race(*costs, found[0] == found[1], f"labels {found}")


def int8(workload: Workload) -> Race:
    root, half = Path(_exported(workload).name), workload.sizes.verified // 2
    similar: Examples = workload.examples("cifar100", "test", half)
    images = as_pixels(torch.cat([workload.test.images[-half:], similar.images]))
    graph = session((root / "int8.onnx").read_bytes())
    guard = oodrepro.Verifier(root / "guard", device="cpu")
    inputs = {"images": images, "labels": np.full(len(images), -1)}
    our_time, (ours,) = timed(lambda: graph.run(["score"], inputs))
    their_time, verdicts = timed(lambda: guard.check(images))
    rough, exact = auroc(ours, half), auroc([verdict.score for verdict in verdicts], half)
    answers = f"{len(images) / our_time:.3g} images a second, AUROC {rough:.2f} for {exact:.2f}"
    return Race(our_time, their_time, rough >= exact - INT8_AUROC_LOSS, answers)
