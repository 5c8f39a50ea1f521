import shlex
import sys

from oodrepro.config.load import load_settings
from oodrepro.errors import UserError
from oodrepro.plan.plan import Plan, usable_cpus

try:
    settings = load_settings(config, Path(workflow.basedir) / "workflow" / "presets")
    plan = Plan(settings, workflow.dag_settings.targets if workflow.dag_settings else ())
except UserError as error:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)

ROOT, WORK, LOGS = plan.layout.root, plan.layout.work, plan.layout.logs

# Snakemake believes any `--cores`, so a budget of the CPUs that exist holds the jobs back.
workflow.global_resources["cpu_slots"] = usable_cpus()


def inputs_of(pattern):
    return lambda wildcards: list(plan.job(str(pattern).format(**wildcards)).inputs)


def command(kind, subject="{output[0]:q}.spec"):
    python, root = shlex.quote(sys.executable), shlex.quote(str(ROOT))
    return (
        f"{python} -m oodrepro.jobs {kind} {root} {subject} --log {{log:q}} "
        f"--device {settings.device} --threads {plan.threads}"
    )
