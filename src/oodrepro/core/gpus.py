"""The GPUs of one machine, shared among jobs. Imports no torch."""

import os
import shutil
import subprocess
from pathlib import Path

from filelock import BaseFileLock

from oodrepro.core.seats import claim_seat

# In MiB. Any job of `standard` fits in this, with what CUDA keeps for itself.
JOB_MEMORY = 7000


def visible_gpus() -> int:
    if not (tool := shutil.which("nvidia-smi")):
        return 0
    listed = subprocess.run([tool, "--list-gpus"], capture_output=True, text=True).stdout
    present = sum(line.startswith("GPU ") for line in listed.splitlines())
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    return min(present, sum(name.strip() not in ("", "-1") for name in chosen.split(",")))


def ask_cards(field: str) -> list[str]:
    """What the driver says of each visible card, or nothing if it cannot say."""
    if not visible_gpus():
        return []
    words = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    if chosen := os.environ.get("CUDA_VISIBLE_DEVICES"):
        words.append(f"--id={chosen.replace(' ', '')}")
    answer = subprocess.run(words, capture_output=True, text=True)
    return [] if answer.returncode else [line.strip() for line in answer.stdout.splitlines()]


def jobs_that_fit() -> int:
    """On each card. A second job keeps it busy while the first is at work on the CPU."""
    sizes = [int(size) if size.isdigit() else 0 for size in ask_cards("memory.total")]
    return 2 if min(sizes, default=0) >= 2 * JOB_MEMORY else 1


def claim_gpu(folder: Path, gpus: int) -> tuple[int, BaseFileLock]:
    """Every GPU's first seat is taken before any's second."""
    seat, lock = claim_seat(folder)
    return seat % gpus, lock
