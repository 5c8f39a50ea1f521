"""What a scoring job leaves for the workflow: the names and keys of its measurements.

Measurements are not declared as outputs. Snakemake would delete them before a retry, and would
take committed ones for work already done on this machine.
"""

import json
from pathlib import Path

from oodrepro.config.specs import ScoringSpec
from oodrepro.layout import Layout
from oodrepro.measurements import load_measurement, measurement_path
from oodrepro.storage import DamagedFileError, write_text


def measurement_paths_of(spec: ScoringSpec, layout: Layout) -> list[Path]:
    return [measurement_path(layout.root, cell, spec.classifier.seed) for cell in spec.cells]


def stored_key(path: Path) -> str | None:
    """The key of a measurement, or `None` if it is missing or damaged."""
    try:
        return load_measurement(path).description.key
    except (FileNotFoundError, DamagedFileError):
        return None


def _stored_keys(spec: ScoringSpec, layout: Layout) -> str:
    paths = measurement_paths_of(spec, layout)
    keys = {path.relative_to(layout.root).as_posix(): stored_key(path) for path in paths}
    return json.dumps(keys, indent=1)


def write_receipt(spec: ScoringSpec, layout: Layout) -> None:
    write_text(layout.receipt(spec), _stored_keys(spec, layout))


def discard_if_stale(spec: ScoringSpec, layout: Layout) -> None:
    """Make the job run again if one of its measurements was deleted, damaged or replaced."""
    receipt = layout.receipt(spec)
    if receipt.exists() and receipt.read_text(encoding="utf-8") != _stored_keys(spec, layout):
        receipt.unlink()
