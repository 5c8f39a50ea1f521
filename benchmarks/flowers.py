"""The pretrained verifier beside the baselines, on full-size photographs of unseen flower species.

The classifier is a model of timm with a new last layer for the known species. Every detector keeps
its default settings.
"""

import argparse
import shutil
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder

import oodrepro
from oodrepro.config.pretrained_verifier import DEFAULT_ENCODER
from oodrepro.core.errors import UserError, explained
from oodrepro.core.storage import write_text
from oodrepro.methods.records import PRETRAINED

_BASELINES = ("msp", "max_logit", "energy", "react", "vim", "knn", "relative_mahalanobis", "gram")
_KNOWN_SPECIES = 20
# Of each species. The rarest have 40 photographs.
_TRAINED, _TESTED, _UNSEEN = 25, 15, 4


def lay_out(labels: NDArray[np.uint8], photographs: Path, root: Path, known: int) -> None:
    """The folders `train`, `id` and `unseen`."""
    random = np.random.default_rng(0)
    for place, species in enumerate(random.permutation(np.unique(labels))):
        numbers = random.permutation(np.flatnonzero(labels == species)) + 1
        seen = {f"train/species_{species}": numbers[:_TRAINED]}
        seen[f"id/species_{species}"] = numbers[_TRAINED:][:_TESTED]
        for folder, chosen in (seen if place < known else {"unseen": numbers[:_UNSEEN]}).items():
            (root / folder).mkdir(parents=True, exist_ok=True)
            for number in chosen:
                shutil.copy(photographs / f"image_{number:05}.jpg", root / folder)


@torch.no_grad()
def save_classifier(model: str, train: Path, out: Path) -> None:
    timm = import_module("timm")
    network = timm.create_model(model, pretrained=True).eval()
    network.reset_classifier(0)
    config = timm.data.resolve_model_data_config(network)
    images = ImageFolder(train, timm.data.create_transform(**config))
    features = torch.cat([network(batch) for batch, _ in DataLoader(images, 16)])
    strengths = {"C": np.logspace(-2, 4, 7)}
    search = GridSearchCV(LogisticRegression(max_iter=1000), strengths, scoring="neg_log_loss")
    fitted = search.fit(features.numpy(), images.targets).best_estimator_
    network.reset_classifier(len(images.classes))
    network.get_classifier().weight.copy_(torch.from_numpy(fitted.coef_))
    network.get_classifier().bias.copy_(torch.from_numpy(fitted.intercept_))
    timm.models.save_for_hf(network, out, {"label_names": images.classes}, safe_serialization=True)


def measure(options: argparse.Namespace) -> None:
    labels, photographs = options.folder / "imagelabels.mat", options.folder / "jpg"
    if not (labels.is_file() and photographs.is_dir()):
        raise UserError(f"Put imagelabels.mat and jpg/ of Flowers-102 in {options.folder}.")
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        lay_out(loadmat(labels)["labels"].ravel(), photographs, root, options.known)
        save_classifier(options.model, root / "train", root / "model")
        oodrepro.evaluate(
            str(root / "model"),
            train=root / "train",
            id=root / "id",
            ood=root / "unseen",
            out=root / "out",
            methods=options.methods,
            attacks=[],
            encoder=options.encoder,
        )
        metrics = oodrepro.load_results(root / "out").metrics
    rows = metrics.query("negative == 'unseen' and metric == 'auroc'")
    table = rows[["method", "value", "ci_low", "ci_high", "positives", "negatives"]]
    table = table.rename(columns={"value": "auroc"}).sort_values("auroc", ascending=False).round(2)
    print(table.to_string(index=False))
    write_text(options.out / "flowers.csv", table.to_csv(index=False))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.flowers", description=__doc__)
    parser.add_argument("folder", type=Path, help="with imagelabels.mat and jpg/ of Flowers-102")
    parser.add_argument("--model", default="hf-hub:timm/resnet50.a1_in1k", help="as timm names it")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument(
        "--known", type=int, choices=range(4, 102), default=_KNOWN_SPECIES, metavar="SPECIES"
    )
    parser.add_argument("--methods", nargs="+", default=(*PRETRAINED, *_BASELINES))
    parser.add_argument("--out", type=Path, default=Path("results"), help="a folder")
    return parser.parse_args()


if __name__ == "__main__":
    with explained():
        measure(_arguments())
