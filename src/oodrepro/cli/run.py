"""`oodrepro run`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
import yaml

from oodrepro.core.installation import PROFILES, SNAKEFILE

_OF_THIS_FOLDER = Path("profiles/default")


def _place(profile: str) -> str:
    """The bare name `slurm` is ours, unless this folder has a profile of that name."""
    is_ours = profile == "slurm" and not any(Path(profile).glob("*.yaml"))
    return str(PROFILES / profile) if is_ours else profile


def _options(profiles: list[str]) -> list[str]:
    # Left to itself, Snakemake takes any folder called `default` for the workflow's profile.
    default = _OF_THIS_FOLDER if any(_OF_THIS_FOLDER.glob("*.yaml")) else PROFILES / "default"
    options = [f"--snakefile={SNAKEFILE}", f"--workflow-profile={default}"]
    # As options too, since a user's workflow profile takes the place of ours.
    needed = yaml.safe_load((PROFILES / "default/config.yaml").read_bytes())
    options += [
        f"--{key}" if value is True else f"--{key}={value}" for key, value in needed.items()
    ]
    if not (profiles or os.environ.get("SNAKEMAKE_PROFILE")):
        options.append("--cores=all")
    return options + [f"--profile={_place(profile)}" for profile in profiles]


def run(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TARGET]... [SNAKEMAKE OPTIONS]",
            help="For example: dvn_table5 --config preset=quick. The default target is all.",
        ),
    ] = None,
    profile: Annotated[
        list[str] | None, typer.Option(help="slurm, or the folder of a Snakemake profile of yours.")
    ] = None,
) -> None:
    """Run the benchmark in this folder, with its config.yaml if it has one."""
    # Ours come first, so that the user's own options override them.
    words = [*_options(profile or []), *(arguments or ())]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *words])
