rule train:
    """Train one classifier or verifier. An interrupted run resumes from its last epoch.

    A released classifier, or a user's own, is read and checked instead.
    """
    input:
        images=planned(IMAGES, read_by=WEIGHTS),
        released_checkpoint=planned(DOWNLOADED, read_by=WEIGHTS),
        device=planned(CHECKED, read_by=WEIGHTS),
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
        weights=planned(WEIGHTS, read_by=ATTACKED),
        test_images=planned(IMAGES, read_by=ATTACKED),
        device=planned(CHECKED, read_by=ATTACKED),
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
        weights=planned(WEIGHTS, read_by=SCORED),
        images=planned(IMAGES, read_by=SCORED),
        attacks=planned(ATTACKED, read_by=SCORED),
        encoders=planned(DOWNLOADED, read_by=SCORED),
        device=planned(CHECKED, read_by=SCORED),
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
