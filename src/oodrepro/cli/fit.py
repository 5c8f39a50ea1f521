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
    Layers,
    Seed,
    Size,
    stage_numbers,
)


def fit(
    images: Annotated[Path, typer.Argument(help="Class folders, or an .npz with x and y.")],
    out: Annotated[Path, typer.Option(help="The verifier's file.")],
    method: Annotated[
        str,
        typer.Option(
            help="feature_verifier_blackbox, pretrained_verifier_blackbox or dvn. With a model, "
            "any method of `evaluate`, such as knn, or your own as file.py:Class."
        ),
    ] = "feature_verifier_blackbox",
    accept: Annotated[float, typer.Option(help=ACCEPT_HELP)] = 0.95,
    per_class: Annotated[
        bool, typer.Option("--per-class", help="Accept that share of every class.")
    ] = False,
    epochs: Epochs = None,
    model: Annotated[
        str | None, typer.Option(help=f"Calibrate on this model's predictions. {MODEL_HELP}")
    ] = None,
    size: Size = None,
    class_map: ClassMap = None,
    layers: Layers = None,
    seed: Seed = 0,
    encoder: Encoder = None,
    device: Device = "auto",
) -> None:
    """Fit a detector on your in-distribution images, and save it as a verifier.

    An eighth of the images, from 40 to 2,500, is held out to calibrate it. The feature verifiers
    learn from half of those. So do gram and the methods that are tuned on FGSM, but from at most
    200. Without a model, the true labels serve for calibration. dvn reads 32x32 images, and the
    feature verifiers at most 64x64 pixels' worth.

    A verifier that has learned nothing is not saved: one that tells the classes no better than
    chance, and either is a black-box feature verifier or accepts half of ten noise images. Any
    other with one of those faults is saved with a warning.
    """
    from oodrepro.compute.runtime import choose_device, make_repeatable

    make_repeatable(choose_device(device))
    figures = oodrepro.fit(
        images,
        out,
        method=method,
        accept=accept,
        per_class=per_class,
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
    print(f"Wrote {out}. On held-out images: {listed}.")
