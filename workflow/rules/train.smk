TRAINED = WORK / "jobs/train/{job}.done"


rule train:
    """Train one classifier or verifier. An interrupted run resumes from its last epoch."""
    input:
        inputs_of(TRAINED),
    output:
        touch(TRAINED),
    log:
        LOGS / "train/{job}.log",
    priority: 1
    threads: plan.threads
    resources:
        cpu_slots=plan.threads,
        device_slots=1,
    shell:
        command("train")
