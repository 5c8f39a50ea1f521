import json
import os
import shlex
import sys

from snakemake.cli import get_argument_parser

from oodrepro.config.load import load_settings
from oodrepro.errors import UserError
from oodrepro.plan.plan import Plan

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

# By default glibc hands every large tensor's pages back, and a CPU job spends a fifth of its
# time faulting them in again.
os.environ.setdefault("MALLOC_MMAP_MAX_", "0")
os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**30))

ROOT, WORK, LOGS = plan.layout.root, plan.layout.work, plan.layout.logs

if workflow.is_main_process:
    plan.forget_stale_jobs()

for resource, budget in plan.slots().items():
    if resource not in workflow.global_resources:
        workflow.global_resources[resource] = budget


def inputs_of(pattern):
    return lambda wildcards: list(plan.job(str(pattern).format(**wildcards)).inputs)


def command(kind, subject="{output[0]:q}.spec"):
    python, root = shlex.quote(sys.executable), shlex.quote(str(ROOT))
    force = " --force" if {"all", kind} & set(forced) else ""
    return (
        f"{python} -m oodrepro.jobs {kind} {root} {subject} --log {{log:q}} "
        f"--device {settings.device} --threads {plan.threads}{force}"
    )
