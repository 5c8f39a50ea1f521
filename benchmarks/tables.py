"""The CSV files that the benchmarks fill."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from oodrepro.core.storage import write_text

# Of benchmarks.csv.
COLUMNS = ("name", "device", "ours", "baseline", "speedup")


def record(path: Path, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Replace the rows of these names and this device, and keep all others."""
    table = pd.DataFrame(rows, columns=list(columns)).round(3)
    print(table.to_string(index=False, header=False), flush=True)
    if path.exists():
        old = pd.read_csv(path)
        replaced = old["name"].isin(table["name"]) & old["device"].isin(table["device"])
        table = pd.concat([old[~replaced], table])
    write_text(path, table.sort_values(["device", "name"], kind="stable").to_csv(index=False))
