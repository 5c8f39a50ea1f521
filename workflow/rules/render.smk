from oodrepro.papers.registry import TABLES_AND_FIGURES


rule pictures:
    """Images for the report: accepted and rejected, attacked, and reconstructed."""
    input:
        measurements=planned(SCORED, read_by=PICTURED),
        weights=planned(WEIGHTS, read_by=PICTURED),
        images=planned(IMAGES, read_by=PICTURED),
        device=planned(CHECKED, read_by=PICTURED),
    output:
        touch(PICTURED),
    log:
        LOGS / "pictures/{name}.{key}.log",
    threads: RUN.threads
    resources:
        cpu_share=RUN.cpu_share(RUN.threads),
        gpu_share=RUN.gpu_share,
    shell:
        RUN.command("pictures")


rule render:
    """One table or figure, the CSV files, or everything with report.html."""
    input:
        measurements=planned(SCORED, read_by=RENDERED),
        pictures=planned(PICTURED, read_by=RENDERED),
        touched_images=planned(IMAGES, read_by=RENDERED),
    output:
        touch(RENDERED),
    log:
        LOGS / "render/{name}.{key}.log",
    localrule: True
    resources:
        cpu_share=RUN.cpu_share(),
    shell:
        RUN.command("render")


for target in ("compare", "report", *TABLES_AND_FIGURES):

    rule:
        name:
            target
        input:
            RUN.needed_by(target),
        localrule: True


rule mistyped:
    """Name the nearest target."""
    input:
        RUN.refuse_target,
    output:
        "{name}",
