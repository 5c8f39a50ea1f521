IMAGES = WORK / "images/{job}.npz"


rule prepare:
    """Download or read one split of one image set."""
    input:
        inputs_of(IMAGES),
    output:
        IMAGES,
    log:
        LOGS / "prepare/{job}.log",
    # A set that cannot be had should stop the run before any training.
    priority: 3
    # A cluster's nodes may have no network.
    localrule: True
    resources:
        cpu_slots=1,
    shell:
        command("prepare")
