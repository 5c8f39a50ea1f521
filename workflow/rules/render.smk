from oodrepro.papers.artefacts import ARTEFACTS

for artefact in ARTEFACTS.values():

    rule:
        name:
            artefact.name
        input:
            plan.rendering_inputs(artefact.name),
        output:
            [ROOT / file for file in artefact.files],
        log:
            LOGS / f"render/{artefact.name}.log",
        localrule: True
        resources:
            cpu_slots=1,
        params:
            run=plan.run_description(),
        shell:
            # Evaluated when the job runs, by which time `artefact` is the loop's last.
            command("render", "{rule}")


rule compare:
    """Every metric, and every published number beside its measurement."""
    input:
        plan.rendering_inputs(),
    output:
        [ROOT / f"{name}.csv" for name in ("comparison", "metrics", "models", "attacks")],
    log:
        LOGS / "render/comparison.log",
    localrule: True
    resources:
        cpu_slots=1,
    params:
        run=plan.run_description(),
    shell:
        command("render", "comparison")


rule report:
    """The comparison, and every table and figure."""
    input:
        rules.compare.output,
        [ROOT / file for artefact in ARTEFACTS.values() for file in artefact.files],
    localrule: True
