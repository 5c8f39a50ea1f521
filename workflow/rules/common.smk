from oodrepro.workflow.run import WHOLE, Launcher

# Snakemake cannot know that a committed measurement is current, since its weights are not there.
# So a target asks only for its pending cells, and `planned` picks the files of one kind that a
# job reads for them. `RUN.command` runs oodrepro/workflow/jobs/<rule>.py.
RUN = Launcher(config, Path(workflow.basedir) / "workflow" / "presets")
WORK, LOGS, MARKERS = RUN.layout.work, RUN.layout.logs, RUN.layout.markers
planned = RUN.planned

IMAGES = WORK / "images/{image_set}/{split}.npz"
# `network` is a classifier's backbone and loss, as in resnet34/cross_entropy, or a verifier: dvn.
WEIGHTS = WORK / "weights/{in_dist}/{network}.seed{seed}.{key}.safetensors"
ATTACKED = WORK / "attacks/{in_dist}/{backbone}/{attack}.seed{seed}.{key}.npz"
CHECKED = MARKERS / "check/device.{key}"
DOWNLOADED = MARKERS / "download/{name}.{key}"
SCORED = MARKERS / "score/{in_dist}/{backbone}/{methods}.seed{seed}.{key}"
PICTURED = MARKERS / "pictures/{name}.{key}"
RENDERED = MARKERS / "render/{name}.{key}"

# Each job takes its share of this machine's CPUs and GPUs. A cluster's jobs are not held to it.
# In a profile, these budgets and a user's own would replace each other.
for share in ("cpu_share", "gpu_share"):
    if share not in workflow.global_resources:
        workflow.register_resource(share, WHOLE)


resource_scopes:
    cpu_share="local",
    gpu_share="local",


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
        touch(CHECKED),
    log:
        LOGS / "check/{key}.log",
    localrule: not RUN.expects_gpu
    resources:
        gpu=int(RUN.expects_gpu),
    shell:
        RUN.command("check") if RUN.expects_gpu else "true"
