"""What a guard or an exported file is and holds, read without its model or its encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file

from oodrepro.data.classes import Classes
from oodrepro.data.collection import Location
from oodrepro.formats import v1
from oodrepro.formats.detectors import fields_in, load_detector_header, refusing_damage
from oodrepro.guard.calibration import Calibration
from oodrepro.guard.outputs import GRAPH
from oodrepro.guard.portable.checksum import metadata_in
from oodrepro.guard.record import VerifierHeader, reads_model

_CLASSES_NAMED = 20


class Contents(NamedTuple):
    classes: Classes
    calibration: Calibration
    reads_model: bool
    # Whether a model inside the file chooses the labels.
    has_model: bool
    # In words, by subject.
    facts: dict[str, str]


def _listed(names: Sequence[str]) -> str:
    more = ", ..." if len(names) > _CLASSES_NAMED else ""
    return f"{len(names):,}: {', '.join(names[:_CLASSES_NAMED])}{more}"


def _promise(classes: Sequence[str], calibration: Calibration) -> dict[str, str]:
    given = calibration.given
    low, high = given.accepted_range()
    rare = given.unpromised(classes) if given.by_class != "never" else []
    return {
        "classes": _listed(classes),
        "accepts": f"{100 * given.keep:g}% of good images "
        f"({low:.1%} to {high:.1%}, with 90% confidence)",
        "calibration": f"{len(given.scores):,} images, with "
        + ("one threshold" if given.by_class == "never" else "thresholds by class"),
    } | ({"classes without that promise": _listed(rare)} if rare else {})


def _of_guard(path: Path) -> Contents:
    # The name stands in for a user's code, which is not run.
    header = load_detector_header(path, VerifierHeader, fields_in(path).get("plugin"))
    with refusing_damage(path):
        tensors = v1.upgraded_tensors(load_file(path), None)
        calibration = Calibration.stored(tensors, header.spec.settings["keep"], header.by_class)
    shown = len(tensors.get("thumbnails", tensors.get("learned.thumbnails", ())))
    needs = ["the model that it was fitted with"] if header.model_fingerprint else []
    needs += [f"your detector {header.plugin}"] if header.plugin else []
    needs += [f"the encoder {header.spec.encoder}"] if header.spec.encoder else []
    facts = {
        "kind": "a guard",
        "method": header.method,
        **_promise(header.classes, calibration),
        "fitted on": f"{header.data.count:,} images",
        "input": f"{header.shape} pixels",
        "needs": " and ".join(needs) or "nothing else",
        "your images": f"small copies of {shown:,}, with their names" if shown else "none",
    }
    reads = reads_model(header.method, header.spec)
    return Contents(Classes(header.classes), calibration, reads, False, facts)


def _tensor(values: list[Any]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float64 if isinstance(values[0], float) else None)


def _of_export(path: Path) -> Contents:
    about = metadata_in(path)
    tensors = {name: _tensor(values) for name, values in about["calibration"].items()}
    calibration = Calibration.stored(tensors, about["accept"], about["by_class"])
    sizes = about["resize"].items()
    inputs = [f"{name} of {how['height']} x {how['width']} pixels" for name, how in sizes]
    facts = {
        "kind": f"an exported guard{' in int8' * about['int8']}, for ONNX Runtime",
        "method": about["method"],
        **_promise(about["classes"], calibration),
        "input": ", and ".join(inputs + ([] if about["has_model"] else ["labels"])),
        "needs": "nothing else" + ": your model is inside" * about["has_model"],
        "your images": "none",
    }
    classes = Classes(about["classes"])
    return Contents(classes, calibration, about["reads_model"], about["has_model"], facts)


def contents_of(path: Path) -> Contents:
    return _of_export(path) if path.is_file() and GRAPH.starts(path) else _of_guard(path)


def info(verifier: Location) -> dict[str, str]:
    """Describe a guard or an exported file, without loading its model or its encoder.

    Args:
        verifier: The file. A damaged one is refused.

    Returns:
        Short texts by subject, such as "method", "classes", "accepts" and "needs".

    Example:
        >>> print(oodrepro.info("guard")["accepts"])
    """
    path = Path(verifier)
    return contents_of(path).facts | {"size": f"{path.stat().st_size / 1e6:,.2f} MB"}
