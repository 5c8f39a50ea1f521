WEIGHTS = WORK / "weights/{job}.safetensors"


rule train:
    """Train one classifier or verifier. An interrupted run resumes from its last epoch."""
    input:
        inputs_of(WEIGHTS),
    output:
        WEIGHTS,
    log:
        LOGS / "train/{job}.log",
    priority: 1
    threads: plan.threads
    resources:
        cpu_slots=plan.threads,
    shell:
        command("train")
