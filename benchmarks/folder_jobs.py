"""What the benchmark of streaming times: our three commands, and the same work in pytorch-ood."""

from argparse import Namespace
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from pytorch_ood import detector as theirs
from torch import Tensor, nn
from torch.utils.data import DataLoader, Subset
from torchvision.datasets import ImageFolder

import oodrepro
from benchmarks.folders import CLASSES
from benchmarks.race import auroc
from oodrepro.compute.runtime import batch_size, choose_device
from oodrepro.data.collection import shuffled_order
from oodrepro.data.splits import Indices, train_and_held_out, validation_and_test
from oodrepro.guard.sizing import settings_for
from oodrepro.measurements import load_measurements

# By method.
Aurocs = dict[str, float]
_VALIDATION = 20


def _model(options: Namespace) -> Any:
    if options.model != "tiny":
        return options.model
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 8, stride=8), nn.ReLU(), nn.Conv2d(8, options.width, 7, stride=7)),
        *(nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(options.width, CLASSES)),
    )


# The folders' classes are arbitrary, so no model knows them.
_with_any_labels = patch("oodrepro.guard.own_model._LEAST_SKILL", -1)


@_with_any_labels
def evaluate(root: Path, options: Namespace) -> Aurocs:
    sets: dict[str, Any] = {name: root / name for name in ("train", "id", "ood", "out")}
    oodrepro.evaluate(
        _model(options),
        **sets,
        methods=options.methods,
        attacks=[],
        attacked=_VALIDATION,
        device=options.device,
    )
    found = load_measurements(root / "out")
    pairs = (pair for each in found for pair in each.pairs().items())
    return {
        cell.method: auroc([*clean, *negative], len(clean))
        for cell, (clean, negative) in pairs
        if cell.negative == "ood"
    }


@_with_any_labels
def fit(root: Path, options: Namespace) -> Aurocs:
    model, method = _model(options), options.fitted
    paths = root / "all", root / "fitted"
    oodrepro.fit(*paths, method=method, model=model, calibration="split", device=options.device)
    return {}


def verify(root: Path, options: Namespace) -> Aurocs:
    paths = (root / "fitted", root / "all", root / "verdicts.csv")
    oodrepro.verify(*paths, model=_model(options), device=options.device)
    return {}


def _subset(folder: ImageFolder, rows: Indices) -> Subset[Any]:
    return Subset(folder, shuffled_order([path for path, _ in folder.samples])[rows].tolist())


class _Reference:
    """timm's model among the same classes, on the images that `evaluate` fits and tests."""

    def __init__(self, root: Path, options: Namespace) -> None:
        timm = import_module("timm")
        self.device = choose_device(options.device)
        name = options.model.replace("hf://", "hf-hub:")
        self.embed = timm.create_model(name, pretrained=True).eval().requires_grad_(False)
        config = timm.data.resolve_model_data_config(self.embed)
        whole = self.embed.get_classifier()
        self.head = nn.Linear(whole.in_features, CLASSES).requires_grad_(False)
        self.head.load_state_dict({key: t[:CLASSES] for key, t in whole.state_dict().items()})
        self.embed.reset_classifier(0)
        self.model = nn.Sequential(self.embed, self.head).to(self.device)

        transform = timm.data.create_transform(**config)
        train, test, ood = (ImageFolder(root / part, transform) for part in ("train", "id", "ood"))
        self.settings = settings_for(len(train), None)
        fitted = train_and_held_out("", len(train), self.settings.splits.held_out, None)[0]
        tested = validation_and_test("", len(test), _VALIDATION, None)[1]
        size = batch_size(self.device, torch.empty(1, *config["input_size"]))
        self.train, self.test = (
            DataLoader(_subset(part, rows), size)
            for part, rows in ((train, fitted), (test, tested))
        )
        self.ood = DataLoader(ood, size)
        self.methods = options.methods

    def aurocs(self, embed: nn.Module, train: Any, test: Any, ood: Any) -> Aurocs:
        """Each detector as its documentation uses it: `fit` on a loader, then a call per batch."""
        model, head = nn.Sequential(embed, self.head), self.head
        builders: dict[str, Callable[[], Any]] = {
            "msp": lambda: theirs.MaxSoftmax(model),
            "energy": lambda: theirs.EnergyBased(model),
            "max_logit": lambda: theirs.MaxLogit(model),
            "knn": lambda: theirs.KNN(embed, k=self.settings.knn.neighbours),
            "vim": lambda: theirs.ViM(embed, head.in_features // 2, head.weight, head.bias),
            "relative_mahalanobis": lambda: theirs.RMD(embed),
            "react": lambda: theirs.ReAct(embed, head),
        }
        found = {}
        for name in self.methods:
            detector = builders[name]().to(self.device)
            if detector.requires_fit:
                detector.fit(train)
            clean, negative = (
                -torch.cat([detector(x.to(self.device)).cpu() for x, _ in loader])
                for loader in (test, ood)
            )
            found[name] = auroc(torch.cat([clean, negative]), len(clean))
        return found

    def embedded(self, loader: Iterable[tuple[Tensor, Tensor]]) -> list[tuple[Tensor, Tensor]]:
        return [(self.embed(x.to(self.device)).cpu(), y) for x, y in loader]


@torch.no_grad()
def pytorch_ood(root: Path, options: Namespace) -> Aurocs:
    made = _Reference(root, options)
    return made.aurocs(made.embed, made.train, made.test, made.ood)


@torch.no_grad()
def pytorch_ood_on_features(root: Path, options: Namespace) -> Aurocs:
    """As someone would who first computes the last hidden layer once, by hand."""
    made = _Reference(root, options)
    return made.aurocs(nn.Identity(), *map(made.embedded, (made.train, made.test, made.ood)))
