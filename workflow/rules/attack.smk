ADVERSARIAL = WORK / "attacks/{job}.npz"


rule attack:
    """Make one adversarial set for one classifier."""
    input:
        inputs_of(ADVERSARIAL),
    output:
        ADVERSARIAL,
    log:
        LOGS / "attack/{job}.log",
    priority: 2
    threads: plan.threads
    resources:
        cpu_slots=plan.threads,
    shell:
        command("attack")
