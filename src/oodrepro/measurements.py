"""Per-image scores on disk: the waist between the models and everything that is rendered.

Each cell and seed is one file under `measurements/`. Scores of the clean images, which many cells
share, sit beside it in a file named after its contents. So folders merge by copying.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from oodrepro.core.cells import (
    ALL_POSITIVES,
    EIGHT_BIT,
    HARMLESS,
    MISTAKES,
    NOISY_TWINS,
    Cell,
    is_adaptive,
)
from oodrepro.core.errors import UserError
from oodrepro.core.provenance import Environment, Provenance, Record
from oodrepro.core.storage import (
    Arrays,
    DamagedFileError,
    fingerprint,
    load_arrays,
    load_checked_header,
    load_header,
    save_arrays,
)

Labels = NDArray[np.int64]
Scores = NDArray[np.float64]
CleanReader = Callable[[Path], Arrays]

# Bin edges, in log10, of the Dirichlet concentrations that a measurement's details count.
CONCENTRATION_EDGES = np.linspace(-6, 14, 201)

# In a measurement's details: the settings that a search chose.
CHOSEN = "chosen"

_DROPPED_BITS = 28
_EVERY_MEASUREMENT = "measurements/*/*/*/*.seed*.npz"


class Description(Record):
    cell: Cell
    seed: int
    # Equal keys mean equal settings, weights and data.
    key: str
    provenance: Provenance
    environment: Environment
    # Percentages that need no scores, by metric name: `test_accuracy` and `test_error`.
    values: dict[str, float] = Field(default_factory=dict)
    # What the detector chose or found, such as `step` or `threshold`.
    details: dict[str, Any] = Field(default_factory=dict)
    # What it added to its job's time. The first cell of a method pays for the fitting.
    seconds: float | None = None
    # To score one image, with the model's pass.
    milliseconds: float | None = None


@dataclass(frozen=True)
class Detection:
    """The scores of one cell. Larger means more in-distribution."""

    clean: Scores
    # Whether the classifier got each clean image right.
    correct: NDArray[np.bool_]
    negative: Scores
    # For an attack: a noisy twin of each of the first correctly classified images.
    twins: Scores | None = None
    # Under Lee et al.'s protocol: the clean image of each negative, and then its faint twin.
    positives: Scores | None = None


@dataclass(frozen=True)
class Measurement:
    description: Description
    detection: Detection | None = None

    def pairs(self) -> dict[Cell, tuple[Scores, Scores]]:
        """Positive and negative scores by cell. An attack has three sets of positives."""
        cell, scores = self.description.cell, self.detection
        # A classifier may make no mistake, and an attack may leave no success.
        if scores is None or not len(scores.negative):
            return {}
        filtered = scores.clean[scores.correct]
        name = cell.negative
        if name in (MISTAKES, *HARMLESS) or is_adaptive(name) or name.endswith(EIGHT_BIT):
            return {cell: (filtered, scores.negative)}
        if scores.twins is None:
            return {cell: (scores.clean, scores.negative)}
        positives = {
            "": filtered if scores.positives is None else scores.positives,
            ALL_POSITIVES: scores.clean,
            NOISY_TWINS: np.concatenate([filtered[: len(scores.twins)], scores.twins]),
        }
        return {
            cell._replace(negative=cell.negative + suffix): (positive, scores.negative)
            for suffix, positive in positives.items()
        }


def pack(scores: Scores) -> NDArray[np.uint8]:
    """Round to 25 significant bits, and group the bytes by rank so that they compress.

    That is finer than float32, in the same space, and keeps the range of float64.
    """
    bits = np.ascontiguousarray(scores, "<f8").view("<u8")
    rounded = (bits + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS << _DROPPED_BITS
    return np.ascontiguousarray(rounded.view(np.uint8).reshape(-1, 8).T)


def unpack(planes: NDArray[np.uint8]) -> Scores:
    return np.ascontiguousarray(planes.T).view("<f8").ravel()


def measurement_path(root: Path, cell: Cell, seed: int) -> Path:
    stem = f"{cell.negative}.{cell.validation}" if cell.negative else "accuracy"
    return root / f"measurements/{cell.in_dist}/{cell.backbone}/{cell.method}/{stem}.seed{seed}.npz"


def _clean_name(seed: int, contents: str) -> str:
    return f"clean-seed{seed}.{contents}.npz"


def measurement_paths(root: Path) -> list[Path]:
    return sorted(root.glob(_EVERY_MEASUREMENT), key=attrgetter("parts"))


def has_measurements(root: Path) -> bool:
    return any(root.glob(_EVERY_MEASUREMENT))


def require_measurements(root: Path) -> None:
    if not has_measurements(root):
        presets = sorted(folder.parent for folder in root.glob("*/measurements"))
        example = presets[0] if presets else "results/reference"
        raise UserError(
            f"{root} holds no measurements. Name a preset's or an evaluation's folder, "
            f"such as {example}."
        )


def save_measurement(root: Path, measurement: Measurement) -> None:
    description, scores = measurement.description, measurement.detection
    path = measurement_path(root, description.cell, description.seed)
    header, arrays = description.model_dump(), {}
    if scores is not None:
        clean = {"scores": pack(scores.clean), "correct": scores.correct}
        header["clean"] = _clean_name(description.seed, fingerprint(*clean.values()))
        save_arrays(path.with_name(header["clean"]), "measurement", {}, clean, compress=True)
        parts = {"negative": scores.negative, "twins": scores.twins, "positives": scores.positives}
        arrays = {name: pack(part) for name, part in parts.items() if part is not None}
    save_arrays(path, "measurement", header, arrays, compress=True)


def _clean_beside(path: Path, name: str) -> Path:
    if not (clean_path := path.with_name(name)).exists():
        raise DamagedFileError(path, f"{name} is not beside it")
    return clean_path


def load_clean(path: Path) -> Arrays:
    """Many measurements share one such file, so a reader of many caches this."""
    return load_arrays(path, "measurement")[1]


def load_description(path: Path, read_clean: CleanReader) -> Description:
    """Of a measurement that is whole. Its own scores are not decoded."""
    header = load_checked_header(path, "measurement")
    if "clean" in header:
        read_clean(_clean_beside(path, header.pop("clean")))
    return Description(**header)


def load_measurement(path: Path, read_clean: CleanReader = load_clean) -> Measurement:
    header, arrays = load_arrays(path, "measurement")
    if "clean" not in header:
        return Measurement(Description(**header))
    clean = read_clean(_clean_beside(path, header.pop("clean")))
    parts = {name: unpack(planes) for name, planes in arrays.items()}
    scores = Detection(unpack(clean["scores"]), clean["correct"].copy(), **parts)
    return Measurement(Description(**header), scores)


def load_measurements(root: Path) -> list[Measurement]:
    shared = cache(load_clean)
    return [load_measurement(path, shared) for path in measurement_paths(root)]


def remove_unused_clean_scores(folder: Path, seed: int) -> None:
    """Delete the clean scores that replaced measurements left behind."""
    cells = folder.glob(f"*.seed{seed}.npz")
    used = {load_header(path, "measurement").get("clean") for path in cells}
    for path in folder.glob(_clean_name(seed, "*")):
        if path.name not in used:
            path.unlink()
