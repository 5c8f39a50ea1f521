from pathlib import Path

from snakemake.utils import min_version

min_version("9.1")


configfile: Path(workflow.basedir) / "config.yaml"


if Path("config.yaml").is_file():

    configfile: "config.yaml"


# prepare -> images -> train -> weights -> attack -> adversarial sets
#   all three -> score -> measurements -> render -> tables, figures, report.html
include: "workflow/rules/common.smk"
include: "workflow/rules/fetch.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/render.smk"


rule all:
    """Train, attack, score and render everything."""
    default_target: True
    input:
        RUN.needed_by("report"),
    localrule: True


onstart:
    RUN.start(logger, workflow.cores if workflow.local_exec else 1)
    # No run starts 100 jobs a second. To enforce that default limit, Snakemake would search the
    # waiting jobs every second, and once more each second for every job that has ended.
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if workflow.local_exec and limit and limit.max_jobs >= 100:
        workflow.scheduler.job_rate_limiter = None
