# These come first, and stay on this machine: a cluster's nodes may have no network.


rule prepare:
    """Download or read one split of one image set."""
    input:
        device=planned(CHECKED, read_by=IMAGES),
    output:
        IMAGES,
    log:
        LOGS / "prepare/{image_set}/{split}.log",
    priority: 3
    localrule: True
    resources:
        cpu_share=RUN.cpu_share(),
    shell:
        RUN.command("prepare")


rule download:
    """Fetch a released checkpoint, or an encoder."""
    input:
        device=planned(CHECKED, read_by=DOWNLOADED),
    output:
        touch(DOWNLOADED),
    log:
        LOGS / "download/{name}.{key}.log",
    priority: 3
    localrule: True
    resources:
        cpu_share=RUN.cpu_share(),
    shell:
        RUN.command("download")
