"""`oodrepro evaluate`."""

import re
from pathlib import Path
from typing import Annotated

import typer

import oodrepro
from oodrepro.cli.options import (
    MODEL_HELP,
    ClassMap,
    Device,
    Encoder,
    Epochs,
    KeepExamples,
    Layers,
    Seed,
    Size,
    stage_numbers,
)
from oodrepro.core.errors import UserError


def _listed(text: str | None) -> list[str] | None:
    if text is None:
        return None
    # A comma in brackets parts a class's settings.
    parts = re.split(r",(?![^(]*\))", text)
    # The address of a user's class keeps its letter case.
    names = (part.strip() if ":" in part else part.strip().lower() for part in parts)
    return [name for name in names if name not in ("", "none")]


def evaluate(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    train: Annotated[Path, typer.Option(help="Labelled images that the detectors are fitted on.")],
    id: Annotated[
        Path, typer.Option(help="Labelled in-distribution images that the model never trained on.")
    ],
    out: Annotated[Path, typer.Option(help="The folder to write the results to.")],
    ood: Annotated[
        list[Path] | None, typer.Option(help="One or more sets of OOD images to test on.")
    ] = None,
    near: Annotated[
        list[Path] | None, typer.Option(help="A set of near-OOD images. Repeat it for each set.")
    ] = None,
    far: Annotated[
        list[Path] | None, typer.Option(help="A set of far-OOD images. Repeat it for each set.")
    ] = None,
    tune_on: Annotated[
        Path | None,
        typer.Option(
            help="A set of OOD images that tunes the detectors, and is not tested. If a setting "
            "lists several values, as in module:Class(k=[1,5]), the best is chosen on this set."
        ),
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(
            help="The detectors to compare, separated by commas: built-in names such as msp,knn, "
            "or classes as file.py:Class or module:Class. The default is all built-in ones."
        ),
    ] = None,
    attacks: Annotated[
        str | None,
        typer.Option(help="Any of fgsm,bim,deepfool,cw, or none. The default is all four."),
    ] = None,
    attacked: Annotated[int, typer.Option(min=20, help="How many test images to attack.")] = 200,
    epochs: Epochs = None,
    size: Size = None,
    class_map: ClassMap = None,
    layers: Layers = None,
    seed: Seed = 0,
    encoder: Encoder = None,
    keep_examples: KeepExamples = False,
    device: Device = "auto",
) -> None:
    """Compare the detectors on your own classifier.

    Each detector is fitted on --train, and tested on telling --id images from OOD images, from
    adversarial examples and from the model's mistakes. The folder --out gets report.html, the
    tables, and a guard for each detector in verifiers/, calibrated on --id. It must be new or
    empty, unless you are adding methods to an evaluation of the same model and images.

    Some detectors have settings to tune. They are tuned against --tune-on, or else against FGSM,
    and are left out if there is neither. A fifth of the --id images (at least 20, and at most
    --attacked) is set aside for this, and is not tested. An attack that almost never succeeds is
    left out.

    If the model was trained on --train, the thresholds shown in the report are too strict. AUROC
    and TNR do not depend on them. The times per image are rough estimates.
    """
    from oodrepro.compute.runtime import choose_device, make_repeatable
    from oodrepro.report.summary import summary

    # An option takes one value, so the sets after the first arrive as spare arguments.
    if context.args and (near or far):
        raise UserError(
            f"{context.args[0]} follows no option. Put --near, --far or --ood before it."
        )
    if context.args and not ood:
        raise UserError(f"{context.args[0]} follows no option. Put --ood before it.")
    make_repeatable(choose_device(device))
    oodrepro.evaluate(
        model,
        train=train,
        id=id,
        ood=[*(ood or ()), *context.args],
        near=near or (),
        far=far or (),
        tune_on=tune_on,
        out=out,
        methods=_listed(methods),
        attacks=_listed(attacks),
        attacked=attacked,
        epochs=epochs,
        size=size,
        class_map=class_map,
        layers=stage_numbers(layers),
        seed=seed,
        encoder=encoder,
        keep_examples=keep_examples,
        device=device,
    )
    print(summary(out))
