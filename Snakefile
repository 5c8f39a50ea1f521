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
