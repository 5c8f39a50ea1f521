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
    id: Annotated[Path, typer.Option(help="Other labelled images of the same kind, to test on.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    ood: Annotated[
        list[Path] | None, typer.Option(help="One or more sets of images to be rejected.")
    ] = None,
    near: Annotated[
        list[Path] | None, typer.Option(help="As --ood, for a set of similar images. Repeat it.")
    ] = None,
    far: Annotated[
        list[Path] | None, typer.Option(help="As --ood, for a set of other images. Repeat it.")
    ] = None,
    tune_on: Annotated[
        Path | None,
        typer.Option(
            help="Further images to be rejected, which tune the detectors and are not tested. "
            "A list of values, as in module:Class(k=[1,5]), is searched on them."
        ),
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(
            help="Names or module:Class, as pytorch-ood's, between commas. By default, all ours."
        ),
    ] = None,
    attacks: Annotated[
        str | None, typer.Option(help="Of fgsm,bim,deepfool,cw, or none. By default, all.")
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
    """Run the detectors and attacks on your classifier, and write tables and a report.

    A fifth of the --id images, from 20 up to --attacked, is not tested. It tunes five baselines,
    against --tune-on or else FGSM. Without either those five are left out, and so is an attack that
    almost never succeeds.
    If the model has trained on --train, the report's thresholds are too strict; AUROC and TNR use
    none of them. Each time is rough, since it comes from one batch of eight.

    Each detector is saved in verifiers/, calibrated on the --id images, which the model must never
    have trained on. --out must be new, empty, or an evaluation of the same model and images, to
    which these methods are added.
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
