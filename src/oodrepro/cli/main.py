"""The `oodrepro` command. Each subcommand imports its own libraries, so that help is instant."""

import sys
from typing import Annotated

import typer

from oodrepro.cli.audit import audit
from oodrepro.cli.metrics import metrics
from oodrepro.cli.report import report
from oodrepro.errors import UserError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(metrics)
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
    try:
        app(prog_name="oodrepro")
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        sys.exit(f"Error: {cause}.")
