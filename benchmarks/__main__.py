"""Time ours and a baseline on the same work, and check that both give the same answer.

It reads CIFAR-10, CIFAR-100 and SVHN from --data-dir, or downloads them; --preset demo needs no
data. The rows on pretrained models download them. Long rows are timed once, and training without
any compiling. A run replaces only its own device's rows.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks import (
    deepfool,
    densenet,
    dvn,
    leaderboard,
    precision,
    pretrained,
    reporting,
    scaling,
    serving,
    thousands,
    training,
    waiting,
    work,
)
from benchmarks.race import Race
from benchmarks.tables import COLUMNS, record
from benchmarks.workload import SIZES, Workload
from oodrepro.compute.runtime import choose_device, environment, make_repeatable
from oodrepro.core.errors import explained, unknown
from oodrepro.core.processors import keep_freed_memory, usable_cpus
from oodrepro.networks.backbones import ARCHITECTURES

RACES: dict[str, Callable[[Workload], Race]] = {
    **{f"train_{name}": partial(training.race, backbone=name) for name in ARCHITECTURES},
    "frozen_densenet100": densenet.race,
    "deepfool_10": partial(deepfool.race, in_dist="cifar10"),
    "deepfool_100": partial(deepfool.race, in_dist="cifar100"),
    "leaderboard": leaderboard.race,
    "leaderboard_one_pass": partial(leaderboard.race, one_pass=True),
    "rank": reporting.rank,
    "render": reporting.render,
    "dvn_score": dvn.race,
    **{f"pretrained_verify_{n}": partial(pretrained.race, count=n) for n in (1, 25)},
    "serve_cold_start": serving.cold_start,
    "serve_cold_start_mb": partial(serving.cold_start, memory=True),
    "serve_int8": serving.int8,
    "export": thousands.export,
    "verify_2000": thousands.verify,
    "int8_2000": thousands.int8,
    "check_one": waiting.check_one,
    "evaluate_200": waiting.evaluate,
}
_ON_REQUEST = {"precision": precision, "scaling": scaling, "work": work}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    known = [*RACES, *_ON_REQUEST]
    parser.add_argument(
        "names", nargs="*", help=f"{', '.join(known)}; by default all but the last three"
    )
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--preset", choices=SIZES, help="quick on a CPU, standard on a GPU")
    parser.add_argument("--threads", type=int, default=usable_cpus())
    parser.add_argument("--compile", action="store_true", help="train with compile=True")
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder")
    arguments = parser.parse_args()
    if wrong := [name for name in arguments.names if name not in known]:
        parser.error(unknown("benchmark", wrong[0], known))
    return arguments


def run(arguments: argparse.Namespace) -> list[str]:
    """Returns the benchmarks whose two sides disagree. They get no row."""
    torch.set_num_threads(arguments.threads)
    device = choose_device(arguments.device)
    make_repeatable(device)
    preset = arguments.preset or ("standard" if device.type == "cuda" else "quick")
    workload = Workload(preset, arguments.data_dir, device, arguments.compile)
    where = f"{environment(device).device}, threads={arguments.threads}, preset={preset}"
    where += ", compile=True" if arguments.compile else ""
    failed = []
    for name in arguments.names or RACES:
        if module := _ON_REQUEST.get(name):
            rows = [(first, where, *others) for first, *others in module.measure(workload)]
            record(arguments.out / f"{name}.csv", module.COLUMNS, rows)
            continue
        ours, baseline, agree, answers = RACES[name](workload)
        print(f"{name}: {answers}", flush=True)
        if agree:
            row = (name, where, ours, baseline, baseline / ours)
            record(arguments.out / "benchmarks.csv", COLUMNS, [row])
        else:
            failed.append(name)
    return failed


def main() -> None:
    arguments = _arguments()
    keep_freed_memory()
    with explained():
        failed = run(arguments)
    if failed:
        sys.exit(f"Error: the two sides disagree in {', '.join(failed)}, so no time is recorded.")


if __name__ == "__main__":
    main()
