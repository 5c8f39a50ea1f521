"""What a user may expect of a run that it will not do."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oodrepro.config.settings import Settings
from oodrepro.core.cells import Cell
from oodrepro.measurements import measurement_paths
from oodrepro.papers.leaderboard import LEADERBOARD


def advice(target: str, cells: Sequence[Cell], settings: Settings, root: Path) -> Iterator[str]:
    own, backbones = settings.own, {cell.backbone for cell in cells}
    for name, model in own.classifiers.items():
        count = len(model.checkpoints)
        if name in backbones and len(set(settings.seeds)) > 1 and count == 1:
            yield (
                f"{name} is one checkpoint, so seeds do not vary the classifier. For a spread over "
                f"trainings, list a checkpoint for each seed in own.classifiers.{name}."
            )
    if target == LEADERBOARD and own.detectors and not settings.methods:
        stored = (path for path in measurement_paths(root) if "accuracy" not in path.name)
        methods = {path.parent.name for path in stored}
        methods |= {cell.method for cell in cells if cell.negative}
        if methods <= own.detectors.keys():
            yield (
                f"Only your detectors are measured, and {root} holds no others to rank them "
                "beside. The repository has their scores: copy results/reference from a clone "
                f"into {root.parent}, and set preset=reference. Or name some in methods, with "
                "yours, to measure them here."
            )
