"""The default guard on full-size photographs, beside the plain nearest neighbour on its features.

One task has five of Imagenette's classes as good, and the other five as unwanted. The other has
one class: flawless magnetic tiles, against defective ones. Every setting is the default.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from PIL import Image
from sklearn.metrics import roc_auc_score

import oodrepro
from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.config.pretrained_verifier import DEFAULT_ENCODER
from oodrepro.core.errors import UserError, explained
from oodrepro.core.storage import write_text
from oodrepro.data.pixels import fitted
from oodrepro.detectors.calibration import conformal, level
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.measurements import Scores

ENCODERS = (DEFAULT_ENCODER, "hf://facebook/dinov2-base")
COLUMNS = ("task", "encoder", "score", "auroc", "good_accepted", "unwanted_accepted", "ms")
_TIMED = 7

# The columns from `score` on.
Row = tuple[str, float, float, float, float]


class Task(NamedTuple):
    # By class. A single class has no name, and so no folder.
    train: dict[str, list[Path]]
    good: list[Path]
    unwanted: list[Path]


def _drawn(folder: Path, pattern: str, count: int | None = None) -> list[Path]:
    if not (files := sorted(folder.glob(pattern))):
        raise UserError(f"{folder} holds no {pattern}.")
    return [files[row] for row in np.random.RandomState(0).permutation(len(files))[:count]]


def imagenette(root: Path, count: int) -> Task:
    """Every other class is good. The guard is fitted on `train/`, and tested on `val/`."""
    names = sorted(folder.name for folder in (root / "train").glob("n*"))
    if not names:
        raise UserError(f"Give the folder that holds Imagenette's train/ and val/, not {root}.")
    good, unwanted = (
        [path for name in half for path in _drawn(root / "val" / name, "*", count // len(half))]
        for half in (names[::2], names[1::2])
    )
    each = count // len(names[::2])
    return Task({n: _drawn(root / "train" / n, "*", each) for n in names[::2]}, good, unwanted)


def tiles(root: Path, count: int) -> Task:
    """Each tile was photographed in up to six exposures, of which two are used. No tile is shared.

    The files are numbered in the order of their taking, as in exp2_num_10202.jpg.
    """
    every = _drawn(root, "MT_*/Imgs/*.jpg")
    shots = [path for path in every if path.parts[-3] == "MT_Free"]
    unwanted = [path for path in every if path.parts[-3] != "MT_Free"]
    shots.sort(key=lambda path: int(path.stem.rpartition("_")[2]))
    exposures = [int(path.name[3]) for path in shots]
    each = np.split(np.arange(len(shots)), np.flatnonzero(np.diff(exposures) <= 0) + 1)
    random = np.random.RandomState(0)
    pairs = [random.permutation(each[tile])[:2] for tile in random.permutation(len(each))]
    train, good = (
        [shots[row] for row in np.concatenate(half)[:count]] for half in (pairs[::2], pairs[1::2])
    )
    return Task({"": train}, good, unwanted[:count])


def _milliseconds(judge: Callable[[Image.Image], object], paths: Sequence[Path]) -> float:
    """The median CPU time for one decoded image."""
    times = []
    for image in (Image.open(path).convert("RGB") for path in paths[:_TIMED]):
        started = time.process_time()
        judge(image)
        times.append(time.process_time() - started)
    return 1000 * float(np.median(times))


@torch.no_grad()
def compare(task: Task, encoder: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for name, paths in task.train.items():
            Path(folder, "train", name).mkdir(parents=True)
            for path in paths:
                shutil.copy(path, Path(folder, "train", name))
        oodrepro.fit(Path(folder, "train"), Path(folder, "guard"), encoder=encoder, device="cpu")
        verifier = oodrepro.Verifier(Path(folder, "guard"), device="cpu")
    guard, detector = verifier.guard, verifier.guard.detector
    assert isinstance(detector, PretrainedVerifier)
    tested, features = task.good + task.unwanted, []
    with detector.network.register_forward_hook(lambda _, __, found: features.append(found)):
        verdicts = verifier.check(tested)
    known, is_good = detector.likeness.features, np.arange(len(tested)) < len(task.good)

    def nearest(new: torch.Tensor) -> Scores:
        return (new @ known.T).amax(1).double().numpy()

    def plain(image: Image.Image) -> Scores:
        return nearest(
            detector.network(as_input(as_tensor(fitted(image, guard.shape)[None].copy())))
        )

    # Its threshold comes from each training image's nearest other one.
    references = (known @ known.T).fill_diagonal_(-1).amax(1).double().numpy()
    near = nearest(torch.cat(features))
    keep = guard.calibration.given.keep

    def row(name: str, scores: ArrayLike, accepted: ArrayLike, ms: float) -> Row:
        good, unwanted = (100 * np.asarray(accepted)[rows].mean() for rows in (is_good, ~is_good))
        return name, 100 * roc_auc_score(is_good, scores), good, unwanted, ms

    ours = [v.score for v in verdicts], [v.accepted for v in verdicts]
    yield row("default guard", *ours, _milliseconds(verifier.check, task.good))
    accepted = conformal(references, near) > level(keep)
    yield row("nearest neighbour", near, accepted, _milliseconds(plain, task.good))


def measure(options: argparse.Namespace) -> None:
    tasks = {
        "imagenette": imagenette(options.imagenette, options.images),
        "magnetic tiles": tiles(options.tiles, options.images),
    }
    rows = [
        (name, encoder, *row)
        for name, task in tasks.items()
        for encoder in options.encoders
        for row in compare(task, encoder)
    ]
    table = pd.DataFrame(rows, columns=list(COLUMNS)).round(1)
    print(table.to_string(index=False))
    write_text(options.out / "photographs.csv", table.to_csv(index=False))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.photographs", description=__doc__)
    parser.add_argument("imagenette", type=Path, help="with train/ and val/")
    parser.add_argument("tiles", type=Path, help="with MT_Free/, MT_Crack/ and the others")
    parser.add_argument("--images", type=int, default=100, help="to fit on, good, and unwanted")
    parser.add_argument("--encoders", nargs="+", default=ENCODERS)
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder")
    return parser.parse_args()


if __name__ == "__main__":
    torch.set_num_threads(1)
    with explained():
        measure(_arguments())
