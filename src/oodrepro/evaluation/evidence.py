"""Which of several runs is the best evidence. The choice never looks at what a run found."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from oodrepro.core.cells import Cell
from oodrepro.evaluation.accuracy_check import why_untested
from oodrepro.evaluation.results import Result, Results, results_in
from oodrepro.evaluation.run import Run, load_run
from oodrepro.measurements import has_measurements

# What the merged results have in place of a preset's name.
EVERY_PRESET = "all presets"
# A run may lack this share of the cells that the fullest has, and still supply a figure.
_MOST_MISSING = 0.25


def _training(result: Result) -> float:
    """In proportion to the arithmetic. A released classifier is the same in every run."""
    trained = (network for network in result.trials[0].provenance.networks if network.recipe)
    return sum(n.recipe["width"] ** 2 * n.recipe["epochs"] * n.trained_on for n in trained)


def weakness(sides: Sequence[Result]) -> tuple[float, ...]:
    """Least for the best evidence: it can test, has the fewest departures, and is the largest."""
    return (
        any(map(why_untested, sides)),
        max(len({d.kind for d in side.deviations if d.material}) for side in sides),
        -max(map(_training, sides)),
        -max(sum(map(len, side.trials[0].scores or ())) for side in sides),
        -min(len(side.trials) for side in sides),
    )


def measured_together(cells: Sequence[Cell], runs: Iterable[Results]) -> list[list[Result]]:
    """The results of each run that has all of these cells, the best evidence first."""
    answers = ([result for cell in cells if (result := run.answer(cell))] for run in runs)
    whole = (sides for sides in answers if len(sides) == len(cells))
    # A stand-in on one side only would compare two sets, and not two methods.
    return sorted((s for s in whole if len({r.cell.negative for r in s}) == 1), key=weakness)


def best_run(cells: Collection[Cell], results: Results) -> Results:
    """The one run to draw a figure or a ranking from, since that compares its methods."""
    found = [(run, list(filter(None, map(run.shown, cells)))) for run in results.sources]
    fewest = (1 - _MOST_MISSING) * max(len(sides) for _, sides in found)
    able = [(run, sides) for run, sides in found if sides and len(sides) >= fewest]
    # One weak network among many is no reason to take a smaller run.
    return min(able, key=lambda each: weakness(each[1])[1:])[0] if able else results


def is_real(run: Run) -> bool:
    return run.concerns_papers and not run.toy_data


def presets_in(folder: Path) -> list[Path]:
    """The folders of results within this one, unless it is one itself."""
    inner = (path.parent for path in sorted(folder.glob("[!.]*/measurements")))
    return [] if has_measurements(folder) else list(filter(has_measurements, inner))


def _real(runs: Iterable[Results]) -> tuple[Results, ...]:
    """By name, which decides between runs that are equally good evidence."""
    return tuple(sorted((each for each in runs if is_real(each.run)), key=lambda each: each.name))


def with_peers(runs: Iterable[Results]) -> list[Results]:
    """Each real run learns of the others, which have seeds and readings to lend."""
    runs = list(runs)
    peers = _real(runs)
    return [replace(each, peers=peers) if is_real(each.run) else each for each in runs]


def real_presets(folder: Path) -> list[Path]:
    return [root for root in presets_in(folder) if is_real(load_run(root, toy_data=False))]


def peers_of(root: Path) -> list[Path]:
    """The other real runs beside it, if it lies where a run put it: in `<results_dir>/<preset>`.

    A copy under another name may stand among folders that have nothing to do with it.
    """
    run, place = load_run(root, toy_data=False), root.absolute()
    if not (is_real(run) and (root / "run.json").exists() and run.preset == place.name):
        return []
    return [path for path in real_presets(place.parent) if path != place]


def results_among_peers(root: Path, run: Run | None = None) -> Results:
    return with_peers([results_in(root, run), *map(results_in, peers_of(root))])[0]


def merged(runs: Iterable[Results]) -> Results:
    """Each cell from its best evidence, under the runs' tolerance if they have the same one."""
    real = _real(runs)
    candidates: dict[Cell, list[Result]] = {}
    for cell, result in (item for each in real for item in each.by_cell.items()):
        candidates.setdefault(cell, []).append(result)
    best = {cell: min(found, key=lambda r: weakness([r])) for cell, found in candidates.items()}
    lacking = {name: why for each in real for name, why in each.run.unavailable.items()}
    run = Run(preset=EVERY_PRESET, toy_data=False, unavailable=lacking)
    if len(tolerances := {each.run.tolerance for each in real}) == 1:
        run = run.model_copy(update={"tolerance": tolerances.pop()})
    return Results(run, dict(sorted(best.items())), peers=real, is_merged=True)
