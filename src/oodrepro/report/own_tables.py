"""The tables of whatever a user has added. Their rows and columns follow what was measured."""

from oodrepro.core.cells import Cell, image_sets_first, is_image_set
from oodrepro.data.catalogue import SETS
from oodrepro.evaluation.recommendation import deciding_negatives, is_plain, passing
from oodrepro.evaluation.results import Result, Results
from oodrepro.evaluation.run import RATES
from oodrepro.methods.records import ON_REQUEST
from oodrepro.papers.names import METRICS, method_title
from oodrepro.papers.table import DASH, Column, InDist, Negative, Number, Table

_FOR_COMPARISON = ("msp", "feature_verifier")


def _is_own(result: Result) -> bool:
    made = result.trials[0].provenance
    own_images = any(data.name not in SETS for data in made.data)
    added = "code" in made.settings or result.cell.method in ON_REQUEST
    return own_images or made.classifier.is_own or added


def _passing_table(results: Results, rows: list[Cell]) -> Table:
    negatives = ", ".join(deciding_negatives(results))
    return Table(
        "own_passing",
        "The percentage of unwanted images that each saved guard accepts.",
        (Column("Method"), *(Column(f"Accepting {rate:.0%} of good images") for rate in RATES)),
        tuple((method_title(row), *passing(results, row.method)) for row in rows),
        (f"The mean over {negatives}. A dash means too few good images to set that rate by.",),
    )


def own_tables(results: Results) -> list[Table]:
    plain = {cell: result for cell, result in results.by_cell.items() if is_plain(cell.negative)}
    own = [cell for cell, result in plain.items() if _is_own(result)]
    pairs = {cell[:3] for cell in own}
    shown = [*own, *(c for c in plain if c[:3] in pairs and c.method in _FOR_COMPARISON)]
    rows = sorted({cell._replace(negative="") for cell in shown})
    negatives = image_sets_first({cell.negative for cell in own})

    # A user's set may share its name with one of ours, but not its title.
    headings = [
        Column(Negative(n) if results.run.concerns_papers or not is_image_set(n) else n)
        for n in negatives
    ]

    def entry(cell: Cell, metric: str) -> Number | str:
        return Number(cell, metric) if cell in plain else DASH

    def table(metric: str) -> Table:
        return Table(
            f"own_{metric}",
            f"{METRICS[metric]} with your own model, images or detector.",
            (Column("Classifier"), Column("Method"), *headings),
            tuple(
                (
                    InDist(row.in_dist, row.backbone),
                    method_title(row),
                    *(entry(row._replace(negative=name), metric) for name in negatives),
                )
                for row in rows
            ),
            ("Attacks and mistakes are compared with the correctly classified clean images.",),
        )

    tables = [table(metric) for metric in ("auroc", "tnr_at_tpr95") if own]
    return tables + [_passing_table(results, rows)] * bool(own and results.run.passing)
