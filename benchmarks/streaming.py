"""Time and peak memory from folders of JPEG files, at several sizes and beside pytorch-ood.

evaluate fits the methods on half of the images and tests them on the rest. pytorch_ood does that
with a loader for each detector, and pytorch_ood_on_features on features computed once; auroc_gap is
their largest difference from ours. fit and verify take all the images. The model tiny costs almost
nothing, so it shows what the images themselves take.
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks.folders import write_folders
from benchmarks.tables import record

MODEL = "hf://timm/resnet18.a1_in1k"
_JOBS = ("evaluate", "pytorch_ood", "pytorch_ood_on_features", "fit", "verify")
METHODS = ("msp", "energy", "max_logit", "knn", "vim", "relative_mahalanobis", "react")


# With fewer images than features, we regularise these two, and pytorch-ood does not.
_NEED_IMAGES, _ENOUGH = {"vim", "relative_mahalanobis"}, 2000


class Row(NamedTuple):
    name: str
    device: str
    images: int
    seconds: float
    peak_mb: int
    auroc_gap: float | None


def _run(
    job: str, root: Path, options: argparse.Namespace
) -> tuple[str, float, int, dict[str, float]]:
    """In a process of its own, since a peak never falls. Its parent imports no torch till last."""
    import torch

    from benchmarks import folder_jobs
    from oodrepro.compute.runtime import choose_device, environment

    torch.set_num_threads(options.threads)
    if options.model != "tiny":
        import timm  # noqa: F401
    started = time.perf_counter()
    aurocs = getattr(folder_jobs, job)(root, options)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF)
    device = environment(choose_device(options.device)).device
    return device, seconds, peak.ru_maxrss * 1024 // 10**6, aurocs


def measure(options: argparse.Namespace) -> Iterator[Row]:
    for count in options.images:
        with tempfile.TemporaryDirectory() as folder:
            write_folders(Path(folder), count, options.side)
            ours: dict[str, float] = {}
            for job in filter(options.jobs.__contains__, _JOBS):
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    found = pool.submit(_run, job, Path(folder), options)
                    device, seconds, peak, aurocs = found.result()
                alike = aurocs.keys() & ours.keys() - (_NEED_IMAGES if count < _ENOUGH else set())
                gaps = {name: abs(aurocs[name] - ours[name]) for name in alike}
                ours = aurocs if job == "evaluate" else ours
                print(f"{job}, {count} images: {seconds:.1f} s, {peak} MB", aurocs, flush=True)
                where = f"{device}, threads={options.threads}, model={options.model}"
                where += f", width={options.width}" if options.model == "tiny" else ""
                name = f"{job} {options.fitted}" if job in ("fit", "verify") else job
                yield Row(name, where, count, seconds, peak, max(gaps.values(), default=None))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.streaming", description=__doc__)
    parser.add_argument("--model", default=MODEL, help="of timm, or tiny")
    parser.add_argument("--width", type=int, default=64, help="of tiny's last hidden layer")
    parser.add_argument("--images", type=int, nargs="+", default=[400, 4000], help="from 200")
    parser.add_argument("--side", type=int, default=224, help="of the files, in pixels")
    parser.add_argument("--jobs", nargs="+", choices=_JOBS, default=_JOBS)
    parser.add_argument("--methods", nargs="+", default=METHODS, help="of evaluate")
    parser.add_argument("--fitted", default="vim", help="the method of fit and verify")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder")
    options = parser.parse_args()
    if "verify" in options.jobs and "fit" not in options.jobs:
        parser.error("verify reads what fit writes. Add fit to the jobs.")
    if any("pytorch_ood" in job for job in options.jobs) and (
        options.model == "tiny" or not set(options.methods) <= set(METHODS)
    ):
        parser.error(f"pytorch-ood is run on a model of timm, with {', '.join(METHODS)}.")
    return options


def main() -> None:
    options = _arguments()
    record(options.out / "streaming.csv", Row._fields, list(measure(options)))


if __name__ == "__main__":
    main()
