ATTACKED = WORK / "jobs/attack/{job}.done"


rule attack:
    """Make one adversarial set for one classifier."""
    input:
        inputs_of(ATTACKED),
    output:
        touch(ATTACKED),
    log:
        LOGS / "attack/{job}.log",
    priority: 2
    threads: plan.threads
    resources:
        cpu_slots=plan.threads,
        device_slots=1,
    shell:
        command("attack")
