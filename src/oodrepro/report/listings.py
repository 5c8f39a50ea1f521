"""The long CSV files: every metric, every comparison, every network and every attack."""

import csv
import io
from collections.abc import Iterable, Sequence
from statistics import fmean

from oodrepro.cells import Cell
from oodrepro.evaluation.comparison import compare
from oodrepro.evaluation.deviations import Deviation
from oodrepro.evaluation.results import Results
from oodrepro.measurements import Description
from oodrepro.papers.published import KEY_COLUMNS

Row = dict[str, object]


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return round(value, 4) if isinstance(value, float) else value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_field, row) for row in rows)
    return text.getvalue()


def _listing(columns: Sequence[str], rows: list[Row]) -> str:
    """The named columns first, and then any others that a row has."""
    names = dict.fromkeys([*columns, *(name for row in rows for name in row)])
    return csv_text([names, *([row.get(name) for name in names] for row in rows)])


def _joined(deviations: Iterable[Deviation]) -> str:
    return "; ".join(deviation.text for deviation in deviations)


def metrics_csv(results: Results) -> str:
    header = (*Cell._fields, "metric", "value", "seeds", "positives", "negatives", "deviations")
    rows: list[Iterable[object]] = [header]
    for cell, result in results.by_cell.items():
        pairs = [trial.scores for trial in result.trials if trial.scores]
        counts = [round(fmean(len(pair[i]) for pair in pairs)) if pairs else None for i in (0, 1)]
        how = (" ".join(map(str, result.seeds)), *counts, _joined(result.deviations))
        rows += [(*cell, metric, value, *how) for metric, value in result.values.items()]
    return csv_text(rows)


def comparison_csv(results: Results) -> str:
    rows: list[Row] = [
        {
            **{column: getattr(row.published, column) for column in KEY_COLUMNS},
            "published": row.published.value,
            "measured": row.measured,
            "verdict": row.verdict,
            "deviations": _joined(row.deviations),
            "reason": row.reason,
            "indicative": row.indicative,
            "measured_negative": row.result.cell.negative if row.result else "",
        }
        for row in compare(results)
    ]
    return _listing(KEY_COLUMNS, rows)


def _descriptions(results: Results) -> list[Description]:
    return [trial.description for result in results.by_cell.values() for trial in result.trials]


def models_csv(results: Results) -> str:
    networks = {
        (
            network.data.name,
            network.backbone,
            network.name,
            network.seed,
            network.fingerprint,
        ): network
        for description in _descriptions(results)
        for network in (description.provenance.classifier, description.provenance.verifier)
        if network
    }
    key = ("in_dist", "backbone", "network", "seed", "fingerprint")
    rows: list[Row] = [
        {
            **dict(zip(key, identity, strict=True)),
            "width": network.recipe.get("width"),
            "epochs": network.recipe.get("epochs"),
            "trained_on": network.trained_on,
            "seconds": network.seconds,
            "device": network.environment.device,
            "precision": network.environment.precision,
            **{f"held_out_{name}": value for name, value in network.held_out.items()},
        }
        for identity, network in sorted(networks.items())
    ]
    return _listing(key, rows)


def attacks_csv(results: Results) -> str:
    attacks = {
        (*description.cell[:2], attack.name, description.seed, attack.fingerprint): attack
        for description in _descriptions(results)
        for attack in (description.provenance.attack, description.provenance.tuning_attack)
        if attack
    }
    key = ("in_dist", "backbone", "attack", "seed", "fingerprint")
    rows: list[Row] = [
        {
            **dict(zip(key, identity, strict=True)),
            **attack.results,
            "seconds": attack.seconds,
            "device": attack.environment.device,
        }
        for identity, attack in sorted(attacks.items())
    ]
    return _listing(key, rows)
