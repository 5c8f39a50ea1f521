"""Fake measurement folders, for everything that is computed from scores."""

import json
import re
import subprocess
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from oodrepro.config import lee
from oodrepro.config.settings import Settings
from oodrepro.core.cells import ATTACKS, Cell, architecture_of, loss_of
from oodrepro.core.provenance import (
    AttackRecord,
    DataRecord,
    Environment,
    NetworkRecord,
    Provenance,
)
from oodrepro.data.catalogue import SETS, TOY_IN_DIST, TOY_NEGATIVES
from oodrepro.evaluation.deviations import verifier_recipe
from oodrepro.evaluation.results import results_in
from oodrepro.measurements import (
    CONCENTRATION_EDGES,
    Description,
    Detection,
    Measurement,
    save_measurement,
)
from oodrepro.methods.networks import recipe_changes
from oodrepro.papers.registry import ARTEFACTS
from oodrepro.report.render import render_artefact, render_listings, render_rankings

DEFAULTS = Settings()
ENVIRONMENT = Environment(device="cpu", precision="float32", threads=1, versions={})
_VERIFIER_FIGURES = {"bits_per_dimension": 3.5, "label_accuracy": 30, "probe_accuracy": 20}


def _data(name: str, split: str, counts: dict[str, int]) -> DataRecord:
    split = split if split in SETS[name].sizes else "all"
    count = counts.get(f"{name}/{split}", SETS[name].sizes[split])
    return DataRecord(name=name, split=split, count=count, fingerprint=f"{name}-{count}")


def _attack(name: str | None, changes: dict[str, Any]) -> AttackRecord | None:
    if name not in ATTACKS:
        return None
    settings = lee.attack_settings(name, "cifar10", "resnet34")
    if changes.get("protocol") == "general":
        settings = getattr(DEFAULTS.attacks, name).model_dump()
    results = {"attacked": 90, "success_rate": 95, "success_rate_8bit": 13, "mean_l2": 0.5}
    if lee.is_followed(settings):
        results |= {"accuracy": 5, "mean_linf_normalised": 0.25}
    return AttackRecord(
        name=name,
        settings=settings | {"images": None} | changes,
        fingerprint=name,
        results=results,
        seconds=1,
        environment=ENVIRONMENT,
    )


def provenance(cell: Cell, seed: int = 0, **changes: dict[str, Any]) -> Provenance:
    """A full-size run, but for `changes`.

    They are mappings named `settings`, `splits`, `recipe`, `options`, `verifier_recipe`,
    `verifier_options`, `attack` and `counts` (by `<set>/<split>`). `record` and
    `verifier_record` replace fields of a network's record.
    """
    counts, splits = changes.get("counts", {}), DEFAULTS.splits.model_dump()
    splits |= changes.get("splits", {})
    train = _data(cell.in_dist, "train", counts)
    pace = np.random.default_rng(zlib.crc32(cell.method.encode())).uniform(0.2, 1)

    def network(name: str, backbone: str, recipe: Any, prefix: str) -> NetworkRecord:
        recipe = recipe.model_copy(update=recipe_changes(name, cell.in_dist, backbone, DEFAULTS))
        return NetworkRecord(
            name=name,
            backbone=backbone,
            seed=seed,
            classes=10,
            recipe=recipe.model_dump(mode="json") | changes.get(f"{prefix}recipe", {}),
            options=changes.get(f"{prefix}options", {}),
            data=train,
            trained_on=splits["train"] or train.count - 100,
            fingerprint=f"{name}-{seed}",
            loss_curve=[2 / epoch**pace for epoch in range(1, 7)],
            held_out={"accuracy": 97} if backbone else _VERIFIER_FIGURES,
            seconds=1,
            environment=ENVIRONMENT,
        ).model_copy(update=changes.get(f"{prefix}record"))

    name = cell.method if cell.method.startswith("dirichlet") else "cross_entropy"
    name, backbone = loss_of(cell.backbone) or name, architecture_of(cell.backbone)
    recipe = verifier_recipe(cell)
    return Provenance(
        settings=({"protocol": lee.LEE} if cell.tuned_on() else {}) | changes.get("settings", {}),
        splits=splits,
        classifier=network(name, backbone, getattr(DEFAULTS.classifiers, backbone), ""),
        verifier=network(cell.method, "", recipe, "verifier_") if recipe else None,
        data=[
            _data(name, "test", counts) for name in (cell.in_dist, cell.negative) if name in SETS
        ],
        attack=_attack(cell.negative, changes.get("attack", {})),
        tuning_attack=_attack("fgsm" if cell.validation == "adversarial" else None, {}),
    )


def measurement(
    cell: Cell,
    seed: int = 0,
    *,
    scores: tuple[Iterable[float], Iterable[float]] | None = None,
    accuracy: float = 90,
    **changes: dict[str, Any],
) -> Measurement:
    """Two Gaussians, unless `scores` are given. Every tenth clean image is misclassified."""
    fields = {"cell": cell, "seed": seed, "key": "synthetic", "environment": ENVIRONMENT}
    fields["provenance"] = provenance(cell, seed, **changes)
    if not cell.negative:
        values = {"test_accuracy": accuracy, "test_error": 100 - accuracy}
        return Measurement(Description(**fields, values=values))
    random = np.random.default_rng([seed, zlib.crc32(" ".join(cell).encode())])
    if scores is None:
        clean = np.random.default_rng(seed).normal(0, 1, 200)
        scores = clean, random.normal(-random.uniform(0, 4), 1, 150)
    clean, negative = (np.array(list(group), float) for group in scores)
    correct = np.arange(len(clean)) % 10 != 9
    twins = clean[correct][:50] - 0.5 if cell.negative in ATTACKS else None
    details: dict[str, Any] = {"threshold": float(np.quantile(clean, 0.05))}
    details |= {
        "clean_accepted": 95,
        "negatives_accepted": 40,
        "fooled_and_accepted": 40,
        "attack_success": 99,
    }
    if cell.method.startswith("dirichlet"):
        for name, group in (("clean", clean), ("negative", negative)):
            details[f"{name}_concentration"] = np.histogram(group, CONCENTRATION_EDGES)[0].tolist()
    detection = Detection(clean, correct, negative, twins)
    return Measurement(Description(**fields, details=details), detection)


def write(root: Path, cells: Iterable[Cell], seed: int = 0, **changes: Any) -> Path:
    for cell in cells:
        save_measurement(root, measurement(cell, seed, **changes))
    return root


def write_run(root: Path, **fields: Any) -> None:
    run = {"format": 1, "preset": "test", "toy_data": False, "tolerance": 2, "unavailable": {}}
    (root / "run.json").write_text(json.dumps(run | fields))


def as_toys(cells: Iterable[Cell]) -> set[Cell]:
    return {
        cell._replace(
            in_dist=TOY_IN_DIST[cell.in_dist],
            negative=TOY_NEGATIVES.get(cell.negative, cell.negative),
        )
        for cell in cells
    }


def render(root: Path, name: str | None = None) -> None:
    """One table or figure, or else the CSV files."""
    results = results_in(root)
    if name:
        render_artefact(root, ARTEFACTS[name], results)
    else:
        render_listings(root, results)
        render_rankings(root, results)


def pages_of(tables: dict[str, str], folder: Path) -> dict[str, int]:
    """How many pages of a plain article each takes. Nothing may pass the margins."""
    body = "".join(rf"{text}\clearpage\typeout{{ENDS \thepage}}" for text in tables.values())
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "main.tex").write_text(start + body + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "main.tex"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    log = (folder / "main.log").read_text(errors="replace")
    assert not re.findall(r"Float too large.*|Overfull.*", log)
    assert min(map(int, re.findall(r"fontsize\{(\d+)", body))) >= 7
    ends = [1, *map(int, re.findall(r"ENDS (\d+)", log))]
    return dict(zip(tables, np.diff(ends).tolist(), strict=True))
