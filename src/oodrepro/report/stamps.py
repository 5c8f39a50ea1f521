"""A stamp says from what some files were rendered, and what they then held.

Times cannot tell whether a file is current, since a clone sets them anew. Nor can rendering it
again: another matplotlib or processor gives other bytes.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from oodrepro.core.storage import digest, sha256_of, write_text
from oodrepro.evaluation.evidence import is_real, peers_of, presets_in, real_presets
from oodrepro.evaluation.run import load_run
from oodrepro.measurements import measurement_paths

# Raise it with any change to a verdict, a table, a figure or the page, and then run
# `oodrepro report results`.
RENDERING = 2
# Of a preset's CSV files, or of the one report. It is committed with them.
STAMP = ".rendered.json"
INDEX, PAGE = "index.html", "report.html"
_OURS = b'<meta name="generator" content="oodrepro">'


class Stamp(NamedTuple):
    state: str
    # The hash of each, by its path under the folder.
    files: dict[str, str]


def _hash(path: Path) -> str:
    return sha256_of(path)[:12] if path.is_file() else ""


def stamp_of(state: str, folder: Path, files: Iterable[str]) -> Stamp:
    return Stamp(state, {name: _hash(folder / name) for name in sorted(files)})


def save_stamp(path: Path, stamp: Stamp) -> None:
    write_text(path, json.dumps(stamp._asdict(), indent=1) + "\n")


def load_stamp(path: Path) -> Stamp:
    """One that is missing or damaged vouches for nothing."""
    try:
        stored = json.loads(path.read_bytes())
        return Stamp(stored["state"], dict(stored["files"]))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return Stamp("", {})


def is_current(path: Path, state: str, folder: Path) -> bool:
    stamp = load_stamp(path)
    return stamp == stamp_of(state, folder, stamp.files)


def is_our_page(path: Path) -> bool:
    return path.is_file() and _OURS in path.read_bytes()


def _state(roots: Iterable[Path]) -> str:
    runs = {
        root.resolve().name: [
            load_run(root, toy_data=False).model_dump(exclude_defaults=True),
            {"/".join(path.parts[-4:]): sha256_of(path) for path in measurement_paths(root)},
        ]
        for root in roots
    }
    return digest([RENDERING, runs])


def report_state(folder: Path) -> str:
    """Of the one report. Toy runs count only where there is no real one."""
    if real := real_presets(folder):
        return _state(real)
    return digest([RENDERING, [root.name for root in with_a_page(folder)]])


def preset_state(root: Path) -> str:
    """How firm a real run's verdicts are depends on the runs beside it too."""
    return _state([root, *peers_of(root)])


def with_a_page(folder: Path) -> list[Path]:
    return [root for root in presets_in(folder) if (root / PAGE).exists()]


def is_report_current(folder: Path) -> bool:
    return is_current(folder / STAMP, report_state(folder), folder)


def is_report_due(root: Path) -> bool:
    """After a run of this preset. A toy run leaves the report of real ones alone."""
    folder = root.parent
    has_a_say = is_real(load_run(root, toy_data=False)) or not real_presets(folder)
    return has_a_say and not is_report_current(folder)
