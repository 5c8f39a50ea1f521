"""The leaderboard's rows for whatever a user has added, against every negative that they met."""

from oodrepro.core.cells import Cell, architecture_of, image_sets_first, loss_of
from oodrepro.data.catalogue import SETS
from oodrepro.evaluation import leaderboard
from oodrepro.evaluation.recommendation import deciding_negatives, is_plain, passing
from oodrepro.evaluation.results import Result, Results
from oodrepro.evaluation.run import RATES
from oodrepro.papers.names import METRICS
from oodrepro.papers.table import DASH, Column, InDist, Number, Table

_FOR_COMPARISON = ("msp", "feature_verifier")


def _is_own(result: Result) -> bool:
    made = result.trials[0].provenance
    own_images = any(data.name not in SETS for data in made.data)
    own_classifier = made.classifier.is_own or bool(loss_of(result.cell.backbone))
    return own_images or own_classifier or leaderboard.is_own_detector(result)


def _passing_table(results: Results, rows: list[Cell]) -> Table:
    negatives = ", ".join(deciding_negatives(results))
    return Table(
        "own_passing",
        "The percentage of unwanted images that each saved guard accepts.",
        (Column("Method"), *(Column(f"Accepting {rate:.0%} of good images") for rate in RATES)),
        tuple(
            (leaderboard.row_title(row, results.run), *passing(results, row.method)) for row in rows
        ),
        (f"The mean over {negatives}. A dash means too few good images to set that rate by.",),
    )


def own_tables(results: Results) -> list[Table]:
    plain = {cell: result for cell, result in results.by_cell.items() if is_plain(cell.negative)}
    if not (own := [cell for cell, result in plain.items() if _is_own(result)]):
        return []
    pairs = {(cell.in_dist, architecture_of(cell.backbone), cell.negative) for cell in own}
    shown = [*own, *(c for c in plain if c[:3] in pairs and c.method in _FOR_COMPARISON)]
    ranked = (entrant.cell for board in leaderboard.boards(results) for entrant in board.ranks)
    places = {cell: place for place, cell in enumerate(ranked)}
    rows = sorted({cell._replace(negative="") for cell in shown})
    rows.sort(key=lambda row: (row[:2], places.get(row, len(places))))
    negatives, run = image_sets_first({cell.negative for cell in own}), results.run
    headings = [Column(leaderboard.negative_title(name, run)) for name in negatives]

    def entry(cell: Cell, metric: str) -> Number | str:
        return Number(cell, metric) if cell in plain else DASH

    def title(row: Cell) -> str:
        found = filter(None, (plain.get(row._replace(negative=name)) for name in negatives))
        return leaderboard.row_title(row, run) + leaderboard.chosen_values(found)

    def table(metric: str) -> Table:
        return Table(
            f"own_{metric}",
            f"{METRICS[metric]} with your own model, images or detector.",
            (Column("Classifier"), Column("Method"), *headings),
            tuple(
                (
                    InDist(row.in_dist, row.backbone),
                    title(row),
                    *(entry(row._replace(negative=name), metric) for name in negatives),
                )
                for row in rows
            ),
            (
                "Attacks and mistakes are compared with the correctly classified clean images.",
                *leaderboard.tuning_remarks(rows, run),
            ),
        )

    tables = [table(metric) for metric in ("auroc", "tnr_at_tpr95")]
    return tables + [_passing_table(results, rows)] * bool(run.passing)
