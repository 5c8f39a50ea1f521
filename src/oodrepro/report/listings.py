"""The long CSV files, as data frames: every metric, comparison, claim, network, attack and cost."""

from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Any

import pandas as pd

from oodrepro.core.cells import Cell
from oodrepro.core.provenance import AttackRecord, NetworkRecord
from oodrepro.core.spreadsheets import csv_text
from oodrepro.evaluation.accuracy_check import UNTESTED
from oodrepro.evaluation.against_lee import against_lee
from oodrepro.evaluation.claims import OUTCOMES, findings
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.deviations import Deviation
from oodrepro.evaluation.paired import difference, pairs_on_the_same_images
from oodrepro.evaluation.results import Result, Results
from oodrepro.measurements import Description
from oodrepro.papers.published import KEY_COLUMNS

_UNCERTAINTY = ("ci_low", "ci_high", "seed_sd")
# Numbers that may be missing, so that their values cannot tell their type.
_TYPES = {
    **dict.fromkeys(("positives", "negatives", "epochs"), "Int64"),
    **dict.fromkeys(("measured", "seconds", *_UNCERTAINTY), "float64"),
}


def _frame(rows: Iterable[Any], columns: tuple[str, ...] | None = None) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=columns)
    return frame.astype({name: kind for name, kind in _TYPES.items() if name in frame})


def _each_once(rows: Iterable[dict[str, Any]], key: tuple[str, ...]) -> pd.DataFrame:
    """Sorted before they are framed, since the first row to have a column gives it its place."""
    distinct = {tuple(row[column] for column in key): row for row in rows}
    return _frame(map(distinct.get, sorted(distinct)), None if distinct else key)


def listing_csv(frame: pd.DataFrame) -> str:
    return csv_text([frame.columns, *frame.to_numpy(object, na_value="")])


def _in_short(deviations: Iterable[Deviation]) -> str:
    """Spelled out on every row, the details would make up most of a results folder."""
    return "; ".join(dict.fromkeys(d.text if d.concerns_data else d.kind for d in deviations))


def _uncertainty(result: Result | None, metric: str) -> tuple[float | None, ...]:
    return (*result.interval(metric)[1:], result.spread(metric)) if result else (None,) * 3


def metrics(results: Results) -> pd.DataFrame:
    rows = []
    for cell, result in results.by_cell.items():
        pairs = [trial.scores for trial in result.trials if trial.scores]
        counts = [round(fmean(len(pair[i]) for pair in pairs)) if pairs else None for i in (0, 1)]
        how = (" ".join(map(str, result.seeds)), *counts, _in_short(result.deviations))
        rows += [
            (*cell, metric, value, *how, *_uncertainty(result, metric))
            for metric, value in result.values.items()
        ]
    columns = (*Cell._fields, "metric", "value", "seeds", "positives", "negatives", "deviations")
    return _frame(rows, columns + _UNCERTAINTY)


def comparison(results: Results) -> pd.DataFrame:
    return _frame(
        {
            **{column: getattr(row.published, column) for column in KEY_COLUMNS},
            "published": row.published.value,
            "measured": row.measured,
            "verdict": row.verdict,
            "deviations": "; ".join(deviation.text for deviation in row.deviations),
            "reason": row.reason,
            "indicative": row.indicative,
            "measured_negative": row.result.cell.negative if row.result else "",
            **dict(zip(_UNCERTAINTY, _uncertainty(row.result, row.published.metric), strict=True)),
            "role": row.role,
            "counted": row.counted,
            "note": row.note,
            "preset": row.preset,
            "firm": row.firm,
            "doubts": "; ".join(row.doubts),
            "other_runs": "; ".join(map(str, row.other_runs)),
        }
        for row in compare(results)
    )


def claims(results: Results) -> pd.DataFrame:
    return _frame(
        {
            "paper": finding.claim.paper,
            "claim": finding.claim.name,
            "statement": finding.claim.statement,
            "verdict": finding.verdict,
            "indicative": finding.indicative,
            "source": finding.claim.source,
            "rule": finding.rule,
            **{outcome: finding.outcomes[outcome] for outcome in OUTCOMES},
            "not_run": len(finding.claim.pairs) - len(finding.evidence),
            "evidence": "; ".join(map(str, finding.evidence)),
            UNTESTED: finding.outcomes[UNTESTED],
            **{f"votes_{outcome}": finding.independent[outcome] for outcome in OUTCOMES},
            "reason": "; ".join(finding.doubts),
            "preset": " ".join(finding.presets),
            "firm": finding.firm,
            "covers": finding.covers,
        }
        for finding in findings(results)
    )


def calibration(results: Results) -> pd.DataFrame:
    rows = (
        (r.quantity, " ".join(r.classifier), r.negative, r.published, r.measured, r.difference)
        for r in against_lee(results)
    )
    columns = ("quantity", "classifier", "negative", "published", "measured", "difference")
    return _frame(rows, columns)


def paired(results: Results) -> pd.DataFrame:
    rows = (
        (*first.cell, *second.cell[3:], "auroc", *difference(first, second, "auroc"))
        for first, second in pairs_on_the_same_images(results)
    )
    columns = (*Cell._fields, "other_method", "other_validation", "metric", "difference")
    return _frame(rows, columns + _UNCERTAINTY[:2])


def models(results: Results) -> pd.DataFrame:
    rows = (
        {
            "in_dist": network.data.name,
            "backbone": network.backbone,
            "network": network.name,
            "seed": network.seed,
            "fingerprint": network.fingerprint,
            "width": network.recipe.get("width"),
            "epochs": network.recipe.get("epochs"),
            "trained_on": network.trained_on,
            "seconds": network.seconds,
            "device": network.environment.device,
            "precision": network.environment.precision,
            **{f"held_out_{name}": value for name, value in network.held_out.items()},
        }
        for description in results.descriptions
        for network in description.provenance.networks
    )
    return _each_once(rows, ("in_dist", "backbone", "network", "seed", "fingerprint"))


def attacks(results: Results) -> pd.DataFrame:
    rows = (
        {
            "in_dist": description.cell.in_dist,
            "backbone": description.cell.backbone,
            "attack": attack.name,
            "seed": description.seed,
            "fingerprint": attack.fingerprint,
            **attack.results,
            "seconds": attack.seconds,
            "device": attack.environment.device,
        }
        for description in results.descriptions
        for attack in description.provenance.attacks
    )
    return _each_once(rows, ("in_dist", "backbone", "attack", "seed", "fingerprint"))


def _work(
    description: Description,
) -> Iterator[tuple[str, str, str, object, Description | NetworkRecord | AttackRecord]]:
    """Each piece of work behind a measurement: its rule, backbone, name, identity and record."""
    made, cell = description.provenance, description.cell
    yield "score", cell.backbone, cell.method, cell, description
    for network in made.networks:
        if not network.is_released:
            yield "train", network.backbone, network.name, network.fingerprint, network
    for attack in made.attacks:
        yield "attack", cell.backbone, attack.name, attack.fingerprint, attack


def costs(results: Results) -> pd.DataFrame:
    """The seconds of each training and attack, and of each method's scoring on each classifier."""
    job = ["rule", "in_dist", "backbone", "name", "seed", "device", "threads"]
    rows = (
        (rule, d.cell.in_dist, on, name, d.seed, where.device, where.threads, piece, record.seconds)
        for d in results.descriptions
        for rule, on, name, piece, record in _work(d)
        for where in [record.environment]
    )
    pieces = _frame(rows, (*job, "piece", "seconds")).drop_duplicates([*job, "piece"], keep="last")
    return pieces.groupby(job).seconds.agg(lambda each: each.sum(skipna=False)).reset_index()


_Listing = Callable[[Results], pd.DataFrame]
# Each is written to the CSV file of its name.
OF_ANY_RUN: tuple[_Listing, ...] = (metrics, paired, models, attacks, costs)
OF_THE_REPORT: tuple[_Listing, ...] = (comparison, claims)
ABOUT_THE_PAPERS = (*OF_THE_REPORT, calibration)
