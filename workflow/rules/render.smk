from oodrepro.papers.artefacts import ARTEFACTS

COMPARISON = [ROOT / f"{name}.csv" for name in ("comparison", "metrics", "models", "attacks")]


rule render_table:
    """One table, as CSV, Markdown and LaTeX."""
    input:
        lambda wildcards: plan.rendering_inputs(wildcards.name),
    output:
        multiext(str(ROOT / "tables/{name}"), ".csv", ".md", ".tex"),
    log:
        LOGS / "render/{name}.log",
    localrule: True
    resources:
        cpu_slots=1,
    params:
        run=plan.run_description(),
    shell:
        command("render", "{wildcards.name}")


use rule render_table as render_figure with:
    output:
        multiext(str(ROOT / "figures/{name}"), ".png", ".pdf"),


rule render_comparison:
    """Every metric, and every published number beside its measurement."""
    input:
        plan.rendering_inputs(),
    output:
        COMPARISON,
    log:
        LOGS / "render/comparison.log",
    localrule: True
    resources:
        cpu_slots=1,
    params:
        run=plan.run_description(),
    shell:
        command("render", "comparison")


# Each target names its scoring jobs too. Snakemake would not make a lost measurement again
# while the files rendered from it are still there.
for artefact in ARTEFACTS.values():

    rule:
        name:
            artefact.name
        input:
            [ROOT / file for file in artefact.files],
            plan.rendering_inputs(artefact.name),
        localrule: True


rule compare:
    """Every measurement, and the comparison with the published numbers."""
    input:
        COMPARISON,
        plan.rendering_inputs(),
    localrule: True


rule report:
    """The comparison, and every table and figure."""
    input:
        rules.compare.input,
        [ROOT / file for artefact in ARTEFACTS.values() for file in artefact.files],
    localrule: True
