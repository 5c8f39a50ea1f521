"""What the rules ask of a run: each job's inputs, its share of the machine, and its command."""

import logging
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from oodrepro.config.load import load_settings, with_folders_as_typed
from oodrepro.core.errors import UserError, explain, unknown
from oodrepro.core.gpus import jobs_that_fit, visible_gpus
from oodrepro.core.processors import collect_garbage_seldom, usable_cpus
from oodrepro.core.storage import write_text
from oodrepro.papers.registry import TABLES_AND_FIGURES
from oodrepro.workflow.free_cores import CORES
from oodrepro.workflow.jobs import fork_server
from oodrepro.workflow.plan import Plan

Wildcards = Mapping[str, str]

# The budget of `cpu_share` and of `gpu_share`.
WHOLE = 1_000_000
_CHATTER = (
    "job_info",
    "job_started",
    "job_finished",
    "Select jobs",
    "Touching",
    "Waiting for more",
)


@contextmanager
def refusals() -> Iterator[None]:
    """End with a message, in place of Snakemake's traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        print(f"Error: {explain(error)}", file=sys.stderr)
        sys.exit(2)


def _is_news(record: logging.LogRecord) -> bool:
    """Of Snakemake's lines. Its own log keeps them all."""
    if (event := str(getattr(record, "event", ""))) == "progress":
        done, total = getattr(record, "done", 0), getattr(record, "total", 0)
        return done % 5 == 0 and done < total
    message = record.getMessage().strip()
    return record.levelno > logging.WARNING or not (
        event in _CHATTER or message.startswith(_CHATTER) or not (message or event)
    )


class Launcher:
    def __init__(self, config: Mapping[str, Any], presets: Path) -> None:
        collect_garbage_seldom()
        with refusals():
            self.settings = settings = load_settings(
                with_folders_as_typed(config, sys.argv), presets
            )
            self.plan = Plan(settings)
        self.layout, self._needed_by = self.plan.layout, cache(self.plan.needed_by)
        self.threads = min(settings.threads, usable_cpus())
        self._gpus = 0 if settings.device == "cpu" else visible_gpus()
        # Whether the device is worth checking before any work.
        self.expects_gpu = bool(self._gpus) or settings.device == "cuda"
        if settings.offline:
            # A hub's models then come only from its cache.
            os.environ["HF_HUB_OFFLINE"] = "1"

    def needed_by(self, target: str) -> Callable[[Wildcards], list[Path]]:
        """An input function. Only the targets that Snakemake comes to are planned."""

        def files(wildcards: Wildcards) -> list[Path]:
            told = set(self.plan.notes)
            with refusals():
                needed = self._needed_by(target)
            sys.stderr.writelines(f"{note}\n" for note in self.plan.notes if note not in told)
            return needed

        return files

    def refuse_target(self, wildcards: Wildcards) -> None:
        with refusals():
            known = ["all", "compare", "report", *TABLES_AND_FIGURES]
            raise UserError(unknown("target", wildcards["name"], known))

    def planned(self, kind: Path, *, read_by: Path) -> Callable[[Wildcards], list[str]]:
        """An input function, from two patterns of files: the job's inputs, and its output.

        A cluster's job plans nothing, and follows its parent's order.
        """
        start = str(kind).partition("{")[0]

        def files(wildcards: Wildcards) -> list[str]:
            job = self.plan.jobs.get(Path(str(read_by).format(**wildcards)))
            return [path for path in map(str, job.inputs if job else ()) if path.startswith(start)]

        return files

    def cpu_share(self, threads: int = 1) -> int:
        """Snakemake believes any `--cores`, so jobs also share out the CPUs that exist."""
        return WHOLE // (usable_cpus() // threads)

    @cached_property
    def gpu_share(self) -> int:
        return self._gpus and WHOLE // (self._gpus * (self.settings.gpu_jobs or jobs_that_fit()))

    def command(self, rule: str) -> str:
        threads = self.threads if rule in ("train", "attack", "score", "pictures") else 1
        # Snakemake would set these from `--cores`, and the last digits of a sum depend on them.
        pools = " ".join(map("=".join, fork_server.thread_pools(threads).items()))
        job = [sys.executable, "-m", "oodrepro.workflow.jobs", rule, f"--root={self.layout.root}"]
        # Snakemake fills in whatever stands in single braces.
        job.append(f"--data={self.layout.data_dir}".replace("{", "{{").replace("}", "}}"))
        options = f"--device {self.settings.device} --threads {threads}"
        options += " --compile" * self.settings.compile
        return f"{pools} {shlex.join(job)} --output={{output:q}} --log={{log:q}} {options}"

    def start(self, logger: logging.Logger, cores: int) -> None:
        """Take the folder, clear up after any run that was killed, and write each job's order."""
        os.environ[CORES] = str(min(cores, usable_cpus()))
        layout = self.layout
        with refusals():
            layout.work.mkdir(parents=True, exist_ok=True)
            # The system frees it, however this process ends.
            self._lock = FileLock(layout.work / "run.lock", blocking=False, thread_local=False)
            try:
                self._lock.acquire()
            except Timeout:
                raise UserError(
                    f"Another run is writing to {layout.root}. Wait, or choose another results_dir."
                ) from None
            for folder in (layout.markers, layout.orders):
                shutil.rmtree(folder, ignore_errors=True)
            for leftover in layout.root.rglob(".*.partial"):
                leftover.unlink(missing_ok=True)
            for output, (spec, _) in self.plan.jobs.items():
                write_text(layout.order(output), spec.model_dump_json(indent=1) if spec else "null")
        # Neither a GPU's driver nor the libraries of macOS are safe to fork.
        if not self.expects_gpu and sys.platform == "linux":
            for threads in {1, self.threads}:
                fork_server.start(threads)
        if not logger.isEnabledFor(logging.DEBUG):
            for handler in logger.handlers:
                if not isinstance(handler, logging.FileHandler):
                    handler.addFilter(_is_news)
