"""One job of the workflow: `python -m oodrepro.workflow.jobs RULE --root FOLDER --output FILE`.

Each rule imports only what it needs, since torch alone takes seconds.
"""

import argparse
import logging
import re
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import TypeAdapter

from oodrepro.config import specs
from oodrepro.core.errors import UserError, explain, explained, is_gpu_full
from oodrepro.core.processors import collect_garbage_seldom, keep_freed_memory
from oodrepro.core.seats import claim_seat
from oodrepro.workflow.jobs.full_gpu import advice
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.work_files import holds

logger = logging.getLogger(__name__)

# In seconds. Shorter jobs show only in the count of steps.
_LONG = 30
_WITHOUT_A_DEVICE = {
    "download": specs.DownloadSpec,
    "prepare": specs.ImagesSpec,
    "render": specs.RenderSpec,
}
_ORDERS: dict[str, Any] = _WITHOUT_A_DEVICE | {
    "train": specs.AnyNetwork,
    "attack": specs.AttackSpec,
    "score": specs.ScoringSpec,
    "pictures": specs.ScoringSpec,
}


def _perform(job: argparse.Namespace, spec: specs.Spec, layout: Layout) -> None:
    run = import_module(f"oodrepro.workflow.jobs.{job.rule}").run
    if job.rule in _WITHOUT_A_DEVICE:
        run(spec, layout)
        return
    from oodrepro.compute.runtime import started

    try:
        with started(job.device, job.threads, seats=layout.work / "gpus") as device:
            run(spec, layout, device, **{"compiled": job.compile} if job.rule == "train" else {})
    except (RuntimeError, UserError) as error:
        if is_gpu_full(error):
            raise UserError(advice(spec)) from None
        raise


def _run(job: argparse.Namespace) -> str:
    """Returns a line for the terminal, or nothing."""
    layout, began = Layout(job.root, job.data), time.perf_counter()
    if job.rule == "check":
        from oodrepro.compute.runtime import choose_device

        choose_device(job.device, every_card=True)
        return ""
    spec = TypeAdapter(_ORDERS[job.rule]).validate_json(layout.order(job.output).read_bytes())
    name = re.sub(r"(\.[0-9a-f]{12})?\.log$", "", job.log.relative_to(layout.logs).as_posix())
    # A job outlives a Snakemake that is killed alone, so its successor waits for it.
    with FileLock(layout.work / "locks" / f"{name}.lock"):
        if holds(spec, layout):
            logger.info("already up to date")
            return ""
        _, seat = claim_seat(layout.running)
        _perform(job, spec, layout)
        seat.release()
    seconds = time.perf_counter() - began
    logger.info("finished in %.0f s (%.0f s of CPU)", seconds, time.process_time())
    return "" if seconds < _LONG else f"Done: {name} ({seconds:.0f} s)\n"


def _log_to(path: Path) -> None:
    """The terminal gets only what is amiss."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file, terminal = logging.FileHandler(path, encoding="utf-8"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    terminal.setLevel(logging.WARNING)
    logging.basicConfig(format="%(message)s", handlers=[file, terminal])
    logging.getLogger("oodrepro").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # On a full disk, the log's own tracebacks would bury the message.
    logging.raiseExceptions = False


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rule", choices=[*_ORDERS, "check"])
    for name in ("--root", "--data", "--output", "--log"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--compile", action="store_true", help="train through torch.compile")
    job = parser.parse_args(arguments)
    with explained():
        _log_to(job.log)
    keep_freed_memory()
    collect_garbage_seldom()
    try:
        sys.stderr.write(_run(job))
    except Exception as error:
        if message := explain(error):
            logger.error("Error: %s", message)
        else:
            logger.exception("The job failed.")
        return 1
    return 0
