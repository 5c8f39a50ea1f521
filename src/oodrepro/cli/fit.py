"""`oodrepro fit`."""

from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import (
    ACCEPT_HELP,
    MODEL_HELP,
    ClassMap,
    Device,
    Encoder,
    Epochs,
    Independent,
    KeepExamples,
    Layers,
    Seed,
    Size,
    stage_numbers,
)


def fit(
    images: Annotated[
        Path,
        typer.Argument(
            help="In-distribution images: a folder with a subfolder for each class, a plain "
            "folder for a single class, or an .npz file."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The file to write the guard to.")],
    method: Annotated[
        str,
        typer.Option(
            help="The detector. pretrained_verifier_blackbox, feature_verifier_blackbox and dvn "
            "need no model. With --model, you can also name any method of `evaluate`, such as "
            "knn, or your own class as file.py:Class."
        ),
    ] = "pretrained_verifier_blackbox",
    accept: Annotated[float, typer.Option(help=ACCEPT_HELP)] = 0.95,
    per_class: Annotated[
        bool,
        typer.Option(
            "--per-class",
            help="Stop unless every class has enough images for a threshold of its own.",
        ),
    ] = False,
    calibration: Annotated[
        str | None,
        typer.Option(
            help="Labelled images that the model never trained on, to set the thresholds from. "
            "Write `split` instead if the model trained on none of IMAGES. A detector that reads "
            "the model needs this option."
        ),
    ] = None,
    independent: Independent = False,
    keep_examples: KeepExamples = False,
    epochs: Epochs = None,
    model: Annotated[str | None, typer.Option(help=MODEL_HELP)] = None,
    size: Size = None,
    class_map: ClassMap = None,
    layers: Layers = None,
    seed: Seed = 0,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Fit a detector on your images, and save it as a guard.

    A guard accepts new images that are like yours, and rejects others. The default one needs no
    classifier, and downloads a pretrained encoder on first use.

    Without a folder for --calibration, the thresholds come from IMAGES. A detector that is cheap to
    fit is cross-fitted, so that up to 2,500 images both fit and calibrate it. Other detectors hold
    out an eighth of the images, between 40 and 2,500.

    The guard is then checked on images of noise, and on how well it tells your classes apart. A
    weak guard is saved with a warning. One that has learned nothing is not saved.
    """
    from oodrepro.compute.runtime import choose_device, make_repeatable

    make_repeatable(choose_device(device))
    figures = oodrepro.fit(
        images,
        out,
        method=method,
        accept=accept,
        per_class=per_class,
        calibration=calibration,
        independent=independent,
        keep_examples=keep_examples,
        epochs=epochs,
        model=model,
        size=size,
        class_map=class_map,
        layers=stage_numbers(layers),
        seed=seed,
        encoder=encoder,
        device=device,
    )
    listed = ", ".join(f"{name.replace('_', ' ')} {value:.4g}" for name, value in figures.items())
    print(f"Wrote {out}." + (f" On held-out images: {listed}." if figures else ""))
