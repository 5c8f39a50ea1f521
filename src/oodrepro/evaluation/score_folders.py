"""A board from scores that other code wrote, as `METHOD/[SEED/][scores/]SET`."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError, unknown
from oodrepro.evaluation.board import Board, Entrant, ScoreSample
from oodrepro.evaluation.metrics import Floats
from oodrepro.evaluation.score_files import read_scores
from oodrepro.papers.leaderboard import FAR, NEAR

# Resampling takes a kilobyte for each score.
MOST_SCORES = 500_000
_LAYOUT = "METHOD/[SEED/][scores/]SET, such as msp/s0/scores/svhn.npz"

# One method's files, by seed and set. A method with no folders of seeds has the seed "".
Files = dict[str, dict[str, Path]]


def _within(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__")))


def _sets(folder: Path) -> dict[str, Path]:
    """Names are in lower case. Logs and weights may lie beside a folder `scores`."""
    folder = next((path for path in _within(folder) if path.name.lower() == "scores"), folder)
    found: dict[str, Path] = {}
    for path in filter(Path.is_file, _within(folder)):
        if (other := found.setdefault(path.stem.lower(), path)) != path:
            raise UserError(f"{other} and {path.name} are the same set. Keep one.")
    return found


def _files(method: Path) -> Files:
    folders = [path for path in _within(method) if path.is_dir()]
    if not folders or any(path.name.lower() == "scores" for path in folders):
        return {"": sets} if (sets := _sets(method)) else {}
    seeds: dict[str, Path] = {}
    for path in folders:
        # s0, seed0 and 0 are one seed.
        name = re.sub(r"^(s|seed)?[-_ ]?0*(?=\d+$)", "", path.name.lower())
        if (other := seeds.setdefault(name, path)) != path:
            raise UserError(f"{other} and {path.name} are the same seed. Keep one.")
    return {name: _sets(path) for name, path in seeds.items()}


def _read(path: Path) -> Floats:
    if len(scores := read_scores(path)) > MOST_SCORES:
        raise UserError(f"{path} is over the limit of {MOST_SCORES:,} scores. Supply a sample.")
    return scores


def _gaps(method: str, files: Files, seeds: list[str], sets: list[str]) -> Iterator[str]:
    if lacking := [seed for seed in seeds if seed and seed not in files]:
        yield f"{method} lacks seed {', '.join(lacking)}."
    for seed, found in files.items():
        if lacking := [name for name in sets if name not in found]:
            where = f" in seed {seed}" * bool(seed)
            yield f"{method} lacks {', '.join(lacking)}{where}."


def _entrant(method: str, files: Files, in_dist: str, seeds: list[str]) -> Entrant:
    samples: dict[str, dict[int, ScoreSample]] = {}
    for seed, found in ((seed, found) for seed, found in files.items() if in_dist in found):
        positives = _read(found[in_dist])
        for name in (name for name in found if name != in_dist):
            scores = ScoreSample((positives, _read(found[name])))
            samples.setdefault(name, {})[seeds.index(seed)] = scores
    # Nothing else can show that two methods met the same images.
    lengths = {n: {tuple(map(len, s.scores)) for s in each.values()} for n, each in samples.items()}
    cell = Cell(in_dist, "own_model", "", method, "none")
    return Entrant(cell, method, samples, lengths, is_own=True)


def board_of(folder: Path, in_dist: str, near: Collection[str], skipped: Path) -> Board:
    """Its remarks name every missing set and seed. The folder `skipped` holds no method."""
    inner = (path for path in _within(folder) if path.is_dir())
    methods = {p.name: f for p in inner if p.resolve() != skipped.resolve() and (f := _files(p))}
    sets = sorted({name for files in methods.values() for each in files.values() for name in each})
    if not sets:
        raise UserError(f"{folder} holds no scores. Lay them out as {_LAYOUT}.")
    in_dist, near = in_dist.lower(), [name.lower() for name in near]
    for name in (name for name in (in_dist, *near) if name not in sets):
        raise UserError(f"{unknown('set', name, sets)} Files are read as {_LAYOUT}.")
    if in_dist in near:
        raise UserError(f"{in_dist} is both --id and --near. Name it once.")
    seeds = sorted({seed for files in methods.values() for seed in files})
    entrants = [_entrant(name, files, in_dist, seeds) for name, files in methods.items()]
    met = [name for name in sets if any(name in entrant.samples for entrant in entrants)]
    if not met:
        raise UserError(f"No method has scores of both {in_dist} and another set. Add an OOD set.")
    groups = {NEAR: [n for n in near if n in met], FAR: [n for n in met if n not in near]}
    return Board(
        (in_dist, "own_model"),
        in_dist,
        {group: {name: name for name in names} for group, names in groups.items() if names},
        entrants,
        remarks=tuple(gap for each in methods.items() for gap in _gaps(*each, seeds, sets)),
    )
