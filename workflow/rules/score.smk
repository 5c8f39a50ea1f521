SCORED = WORK / "jobs/score/{job}.done"


rule score:
    """Write the measurements of one group of methods on one classifier."""
    input:
        inputs_of(SCORED),
    output:
        touch(SCORED),
    log:
        LOGS / "score/{job}.log",
    threads: plan.threads
    resources:
        cpu_slots=plan.threads,
        device_slots=1,
    shell:
        command("score")
