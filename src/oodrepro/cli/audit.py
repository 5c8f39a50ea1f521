"""`oodrepro audit`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer


def audit(
    numbers: Annotated[Path, typer.Argument(help="A CSV file of published numbers.")],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the inconsistent rows as JSON.")
    ] = False,
    rounding: Annotated[
        float | None,
        typer.Option(
            min=0,
            help="How many points each value may be off through rounding. The default is 0.05, "
            "or 0.5 if every value is a whole number.",
        ),
    ] = None,
) -> None:
    """Find table rows whose metrics contradict each other.

    TNR at 95% TPR, detection accuracy and AUROC describe one ROC curve, so each limits the others.
    This command lists the rows that break such a limit, and those that it cannot check.

    The file has one percentage per line, in the columns metric and value. Lines belong to one row
    if they agree in the optional columns paper, table, in_dist, backbone, negative, method and
    validation, ignoring letter case and punctuation. The file must be UTF-8 text of at most 20 MB,
    separated by commas, semicolons, tabs or bars.
    """
    from oodrepro.evaluation import audit as bounds
    from oodrepro.evaluation.number_files import read_numbers

    printed, unchecked = read_numbers(numbers)
    for lines, key, reason in unchecked:
        place = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
        note = f"Not checked, {place}: {' '.join(filter(None, key)) or 'the row'} {reason}"
        print(note, file=sys.stderr if as_json else sys.stdout)
    allowed = bounds.rounding_of(printed) if rounding is None else rounding
    flags = bounds.audit(printed, allowed)
    if as_json:
        rows = [{**f.key, "bound": "; ".join(f.bounds), "values": f.values} for f in flags]
        print(json.dumps(rows, indent=1))
        return
    for flag in flags:
        print(" ".join(filter(None, flag.key.values())) or "The only row")
        print("  has", ", ".join(f"{metric} {value:g}" for metric, value in flag.values.items()))
        print("  breaks", "; ".join(flag.bounds))
    if checked := len(bounds.checkable_rows(printed)):
        print(
            f"{len(flags)} of {checked} rows are inconsistent under the stated definitions, "
            f"allowing {allowed:g} for rounding."
        )
    else:
        print("No row can be checked: none has two of TNR, detection accuracy and AUROC.")
    if left := sum(len(each.lines) for each in unchecked):
        print(
            f"Lines not checked: {left}. A row needs two of TNR, detection accuracy and AUROC, "
            "under keys that are spelled alike."
        )
