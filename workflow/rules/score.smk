RECEIPT = WORK / "receipts/{job}.json"


rule score:
    """Write the measurements of one group of methods on one classifier."""
    input:
        inputs_of(RECEIPT),
    output:
        RECEIPT,
    log:
        LOGS / "score/{job}.log",
    threads: plan.threads
    resources:
        cpu_slots=plan.threads,
    shell:
        command("score")
