"""Benchmark out-of-distribution (OOD) detectors, and guard your own classifier with one.

A guard is a file that holds a fitted detector and its thresholds. `fit` makes one, and `calibrate`
sets its thresholds from new images. `Verifier` loads it to check images in memory, and `verify`
checks a folder. `drift` tests a batch of verdicts, `export` writes an ONNX file, and `info`
describes a guard. `evaluate` compares the detectors on your classifier, and `load_results` reads
its results or the benchmark's. Bad input raises `UserError`.

A set of images is a folder, an archive or an .npz file. Class subfolders give the labels.

Arguments that several functions share:
    model: Your classifier, as a `torch.nn.Module`, "hf://ORG/NAME", a torch.export file or
        "file.py:name". It takes N x 3 x H x W floats in [0, 1], and returns logits.
    size: The model's input size in pixels, if the model does not state it.
    class_map: A CSV file with columns class and output, which matches classes to model outputs.
    layers: The numbers of the model's stages that detectors read. The default is all.
    encoder: The encoder of a pretrained verifier, as "hf://ORG/NAME" or a saved folder.
    detector: Your own class, or "file.py:Class", if the guard was fitted with it.
    accept: The share of in-distribution images to accept. A saved guard has its own default.
    predictions: Your classifier's labels, as a CSV file with columns image and label.
    per_class: Stop unless every class has enough images for a threshold of its own.
    independent: Count every image, even if several seem to show the same scene.
    keep_examples: Store thumbnails of training images, to show the nearest beside a verdict.
    epochs: Training epochs, for a detector that trains a network.
    seed: The random seed.
    device: "auto", "cpu" or "cuda".

Example:
    >>> oodrepro.fit("train", "guard")
    >>> [verdict] = oodrepro.Verifier("guard").check("photo.jpg")
    >>> print(verdict.label, verdict.p_value, verdict.accepted)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oodrepro.core.errors import UserError
    from oodrepro.guard.calibrate import calibrate
    from oodrepro.guard.drift import drift
    from oodrepro.guard.evaluate import evaluate
    from oodrepro.guard.export import export
    from oodrepro.guard.fit import fit
    from oodrepro.guard.info import info
    from oodrepro.guard.load_results import load_results
    from oodrepro.guard.verifier import Verifier
    from oodrepro.guard.verify import verify

__all__ = [
    "UserError",
    "Verifier",
    "calibrate",
    "drift",
    "evaluate",
    "export",
    "fit",
    "info",
    "load_results",
    "verify",
]

_HOMES = {"UserError": "core.errors", "Verifier": "guard.verifier"}


def __dir__() -> list[str]:
    """Lets `help` and tab completion find the names that are not imported yet."""
    return __all__


def __getattr__(name: str) -> Any:
    """Imports on first use, since torch takes seconds and most commands need none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'oodrepro' has no attribute '{name}'")
    return getattr(import_module(f"oodrepro.{_HOMES.get(name, f'guard.{name}')}"), name)
