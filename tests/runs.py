"""The workflow, started as a user starts it."""

import re
import subprocess
import sys

from oodrepro.config.specs import AttackSpec, ImagesSpec, NetworkSpec, ScoringSpec
from oodrepro.workflow.jobs import attack, prepare, score, train
from oodrepro.workflow.plan import Plan
from oodrepro.workflow.work_files import holds
from toys import CPU, REPOSITORY

# Enough steps to rise above chance: only images that are classified correctly can be attacked.
SLICE = (
    *("datasets=cifar10", "backbones=resnet34", "methods=mahalanobis", "negatives=svhn"),
    *("threads=1", "splits={train: 416}"),
    "classifiers={resnet34: {epochs: 3, batch_size: 16, shift: 1}}",
)


def command(folder, *arguments, config=(), cores=8):
    words = [sys.executable, "-m", "snakemake", "-s", REPOSITORY / "Snakefile"]
    words += ["--directory", folder, "--cores", str(cores), *arguments]
    return [*words, "--config", *config] if config else words


def snakemake(folder, *arguments, succeeds=True, **options):
    words = command(folder, *arguments, **options)
    result = subprocess.run(words, capture_output=True, text=True, timeout=1200)
    output = result.stdout + result.stderr
    assert (result.returncode == 0) == succeeds, output[-5000:]
    return output


def rules_in(output):
    """The rule of each job that a run started, or that a dry run listed."""
    rows = re.findall(r"^(\w+) +(\d+)$", output.partition("\ntotal")[0], re.MULTILINE)
    return sorted(rule for rule, count in rows for _ in range(int(count)))


def logs_of(folder):
    return "".join(path.read_text() for path in folder.glob("results/*/logs/**/*.log"))


def planned(settings, *targets):
    """As Snakemake asks for them. `chosen` has their cells."""
    plan = Plan(settings)
    plan.chosen = sorted({cell for target in targets or ["report"] for cell in plan.cells(target)})
    plan.needed = [path for target in targets or ["report"] for path in plan.needed_by(target)]
    return plan


def specs(plan, kind):
    """Of the jobs that the plan needs, less the pictures."""
    jobs = plan.jobs.items()
    return [
        job.spec
        for path, job in jobs
        if isinstance(job.spec, kind) and "pictures" not in path.parts
    ]


def perform(plan):
    """Every job up to the scores, in this process."""
    rules = {ImagesSpec: prepare, NetworkSpec: train, AttackSpec: attack, ScoringSpec: score}
    for kind, rule in rules.items():
        for spec in (spec for spec in specs(plan, kind) if not holds(spec, plan.layout)):
            rule.run(spec, plan.layout, *[CPU] * (rule is not prepare))


def files_under(folder):
    """A folder's time also tells of a file that came and went."""
    return {path: path.stat().st_mtime_ns for path in (folder, *folder.rglob("*"))}
