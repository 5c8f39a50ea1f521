import json
import os
import shlex
import sys

from snakemake.cli import get_argument_parser

from oodrepro.config.load import load_settings
from oodrepro.errors import UserError, explained
from oodrepro.plan.plan import Plan
from oodrepro.plan.recovery import recover_from_killed_runs

# The plan depends on the targets, which Snakemake reveals only after it has read this file.
request, _ = get_argument_parser().parse_known_args()
# On a cluster this file is read again for each job, which learns the request from its parent.
if workflow.is_main_process:
    forced = ["all"] if request.forceall else list(request.forcerun)
    os.environ["OODREPRO_REQUEST"] = json.dumps([list(request.targets), forced])
targets, forced = json.loads(os.environ.get("OODREPRO_REQUEST", "[[], []]"))

try:
    settings = load_settings(config, Path(workflow.basedir) / "workflow" / "presets")
    plan = Plan(settings, targets)
except UserError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)

ROOT, WORK, LOGS = plan.layout.root, plan.layout.work, plan.layout.logs

if workflow.is_main_process:
    with explained():
        if not request.dryrun:
            recover_from_killed_runs(Path(".snakemake"), ROOT)
        plan.forget_stale_jobs()

for resource, budget in plan.slots().items():
    if resource not in workflow.global_resources:
        workflow.global_resources[resource] = budget


def lift_default_rate_limit():
    """Under a rate limit, each finished job leaves a timer that wakes the scheduler every second.

    They add up over a long run, and no flag lifts the limit. Any but the default is kept.
    """
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None


def inputs_of(pattern):
    return lambda wildcards: list(plan.job(str(pattern).format(**wildcards)).inputs)


def command(kind, subject="{output[0]:q}.spec"):
    python, root = shlex.quote(sys.executable), shlex.quote(str(ROOT))
    flags = " --force" if {"all", kind} & set(forced) else ""
    flags += " --compile" if settings.compile else ""
    threads = 1 if kind in ("prepare", "render") else plan.threads
    # Snakemake would set these from `--cores`, and the last digits of a sum depend on them.
    pools = " ".join(f"{pool}_NUM_THREADS={threads}" for pool in ("OMP", "OPENBLAS", "MKL"))
    return (
        f"{pools} {python} -m oodrepro.jobs {kind} {root} {subject} --log {{log:q}} "
        f"--device {settings.device} --threads {threads}{flags}"
    )
