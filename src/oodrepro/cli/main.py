"""The `oodrepro` command. Each subcommand imports its own libraries, so that help is instant."""

import logging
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
)
app.command(context_settings={"ignore_unknown_options": True})(run)
app.command()(fit)
app.command()(verify)
app.command()(calibrate)
app.command()(export)
app.command()(drift)
app.command()(info)
app.command(context_settings={"allow_extra_args": True})(evaluate)
app.command()(metrics)
app.command()(rank)
app.command()(audit)
app.command()(report)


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
    """A reproducibility benchmark for Deep Verifier Networks and the Dirichlet framework."""


def main() -> None:
    logger = logging.getLogger("oodrepro")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    keep_freed_memory()
    with explained():
        app(prog_name="oodrepro")
