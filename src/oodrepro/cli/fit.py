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
        Path, typer.Argument(help="Class folders, a plain folder of one class, or an .npz.")
    ],
    out: Annotated[Path, typer.Option(help="The guard's file.")],
    method: Annotated[
        str,
        typer.Option(
            help="pretrained_verifier_blackbox, feature_verifier_blackbox or dvn. With a model, "
            "any method of `evaluate`, such as knn, or your own as file.py:Class."
        ),
    ] = "pretrained_verifier_blackbox",
    accept: Annotated[float, typer.Option(help=ACCEPT_HELP)] = 0.95,
    per_class: Annotated[
        bool, typer.Option("--per-class", help="Refuse unless every class can keep that share.")
    ] = False,
    calibration: Annotated[
        str | None,
        typer.Option(
            help="Labelled images that the model never trained on, or `split` if it trained on "
            "none of IMAGES. A method that reads the model needs one of the two."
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
    """Fit a detector on your in-distribution images, and save it as a guard.

    Without a folder for --calibration, a detector that is cheap to fit is cross-fitted, so that
    every scene calibrates it too, up to 2,500. The others hold out an eighth of the scenes, from
    40 to 2,500. The feature verifiers learn from half of those. So do gram and the methods that are
    tuned on FGSM, but from at most 200. dvn reads 32x32 images, and the feature verifiers at most
    64x64 pixels' worth.

    A guard that has learned nothing is not saved: one that tells the classes no better than
    chance, and either is a black-box feature verifier or accepts half of ten noise images. Any
    other with one of those faults is saved with a warning, except that a pretrained verifier is
    refused if odd images would make it accept noise.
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
