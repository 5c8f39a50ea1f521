# `network` is a classifier's backbone and loss, as in resnet34/cross_entropy, or a verifier: dvn.
WEIGHTS = WORK / "weights/{in_dist}/{network}.seed{seed}.{key}.safetensors"
ATTACKED = WORK / "attacks/{in_dist}/{backbone}/{attack}.seed{seed}.{key}.npz"
SCORED = MARKERS / "score/{in_dist}/{backbone}/{methods}.seed{seed}.{key}"


rule train:
    """Train one classifier or verifier. An interrupted run resumes from its last epoch.

    A released classifier, or a user's own, is read and checked instead.
    """
    input:
        unpack(RUN.inputs(WEIGHTS)),
    output:
        # Not deleted first: if images were prepared again with the same pixels, it still holds.
        update(WEIGHTS),
    log:
        LOGS / "train/{in_dist}/{network}.seed{seed}.{key}.log",
    priority: 1
    threads: RUN.threads
    resources:
        cpu_share=RUN.cpu_share(RUN.threads),
        gpu_share=RUN.gpu_share,
    shell:
        RUN.command("train")


rule attack:
    """Perturb test images until one classifier gets them wrong."""
    input:
        unpack(RUN.inputs(ATTACKED)),
    output:
        update(ATTACKED),
    log:
        LOGS / "attack/{in_dist}/{backbone}/{attack}.seed{seed}.{key}.log",
    priority: 2
    threads: RUN.threads
    resources:
        cpu_share=RUN.cpu_share(RUN.threads),
        gpu_share=RUN.gpu_share,
    shell:
        RUN.command("attack")


rule score:
    """Measure the pending cells of a group of methods on one classifier.

    Measurements are committed, and Snakemake deletes a rule's outputs, so a marker stands for them.
    """
    input:
        unpack(RUN.inputs(SCORED)),
    output:
        touch(SCORED),
    log:
        LOGS / "score/{in_dist}/{backbone}/{methods}.seed{seed}.{key}.log",
    threads: RUN.threads
    resources:
        cpu_share=RUN.cpu_share(RUN.threads),
        gpu_share=RUN.gpu_share,
    shell:
        RUN.command("score")
