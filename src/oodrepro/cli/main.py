"""The `oodrepro` command. Each subcommand imports its own libraries, so that help is instant."""

import logging
from collections.abc import Callable
from typing import Annotated

import typer

from oodrepro.cli.audit import audit
from oodrepro.cli.calibrate import calibrate
from oodrepro.cli.drift import drift
from oodrepro.cli.evaluate import evaluate
from oodrepro.cli.export import export
from oodrepro.cli.fit import fit
from oodrepro.cli.info import info
from oodrepro.cli.metrics import metrics
from oodrepro.cli.rank import rank
from oodrepro.cli.report import report
from oodrepro.cli.run import run
from oodrepro.cli.verify import verify
from oodrepro.core.errors import explained
from oodrepro.core.processors import keep_freed_memory

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    epilog="\b\nExample:\n  oodrepro fit train --out guard",
)


def _add(command: Callable[..., None], example: str, **context_settings: bool) -> None:
    # Click does not wrap a paragraph that starts with \b.
    epilog = f"\b\nExample:\n  oodrepro {command.__name__} {example}"
    app.command(epilog=epilog, context_settings=context_settings)(command)


_add(run, "dvn_table5 --config preset=demo", ignore_unknown_options=True)
_add(fit, "train --out guard")
_add(verify, "guard new --explain --out verdicts.csv")
_add(calibrate, "guard test --accept 0.98 --out new_guard")
_add(export, "guard --out guard.onnx")
_add(drift, "guard verdicts.csv")
_add(info, "guard")
_add(
    evaluate,
    "model.pt2 --train train --id test --ood other --out evaluation",
    allow_extra_args=True,
)
_add(metrics, "id_scores.txt ood_scores.txt")
_add(rank, "scores --id cifar10 --near cifar100 --out ranking")
_add(audit, "numbers.csv")
_add(report, "results")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oodrepro {version('oodrepro')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Benchmark out-of-distribution (OOD) detectors, and guard your own classifier with one.

    `run` and `report` test two papers: Deep Verifier Networks (DVN) and the variational Dirichlet
    framework. `fit` makes a guard, which is a file that holds a calibrated detector, and `verify`
    uses it. `evaluate` compares the detectors on your classifier.
    """


def main() -> None:
    logger = logging.getLogger("oodrepro")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    keep_freed_memory()
    with explained():
        app(prog_name="oodrepro")
