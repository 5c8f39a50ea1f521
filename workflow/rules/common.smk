from oodrepro.workflow.run import Run

# Snakemake cannot know that a committed measurement is current, since its weights are not there.
# So a target asks only for its pending cells, and `RUN.inputs` names the files that each job reads.
# `RUN.command` runs oodrepro/workflow/jobs/<rule>.py.
RUN = Run(config, Path(workflow.basedir) / "workflow" / "presets")
WORK, LOGS, MARKERS = RUN.layout.work, RUN.layout.logs, RUN.layout.markers


# A file's `key` is a hash of the settings that it depends on. A marker's is new in every run.
wildcard_constraints:
    name="[^/.]+",
    in_dist="[^/]+",
    backbone="[^/]+",
    seed=r"\d+",
    key="[0-9a-f]+",


rule check:
    """Stop before any work if the run needs a GPU and has none. Every job that is due waits here."""
    output:
        touch(MARKERS / "check/device.{key}"),
    log:
        LOGS / "check/{key}.log",
    localrule: not RUN.expects_gpu
    resources:
        gpu=int(RUN.expects_gpu),
    shell:
        RUN.command("check") if RUN.expects_gpu else "true"
