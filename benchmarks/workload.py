"""The images and the briefly trained networks that the benchmarks share."""

import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.compute.runtime import as_tensor
from oodrepro.config.load import load_settings
from oodrepro.config.specs import TrainingSpec
from oodrepro.core.installation import PRESETS
from oodrepro.data.catalogue import SETS, TOY_IN_DIST, TOY_NEGATIVES
from oodrepro.data.obtain import prepare
from oodrepro.measure.examples import as_examples
from oodrepro.methods.networks import training_spec
from oodrepro.training.loop import train
from oodrepro.training.networks import build_network, frozen
from oodrepro.training.objective import Examples, Objective


@dataclass(frozen=True)
class Sizes:
    train: int
    epochs: int
    # Of the in-distribution set, and again of the negatives.
    test: int
    # With 10 classes, and with 100.
    attacked: tuple[int, int]
    # Scored by DVN, half of them negatives.
    verified: int
    # Files that `verify` reads, half of them negatives.
    files: int
    # Of each method on each set, for `rank`.
    scores: int
    # A short race is run this often, and each side keeps its best time.
    repeats: int


SIZES = {
    "demo": Sizes(
        train=640, epochs=4, test=60, attacked=(10, 2), verified=20, files=20, scores=200, repeats=1
    ),
    "quick": Sizes(
        train=2560,
        epochs=2,
        test=2000,
        attacked=(100, 20),
        verified=200,
        files=2000,
        scores=10_000,
        repeats=2,
    ),
    "standard": Sizes(
        train=50_000,
        epochs=3,
        test=10_000,
        attacked=(256, 256),
        verified=2000,
        files=2000,
        scores=10_000,
        repeats=2,
    ),
}


class Workload:
    """CIFAR-10 against SVHN, with the networks of one preset."""

    def __init__(self, preset: str, data_dir: Path, device: torch.device, compiled: bool) -> None:
        self.settings = load_settings({"preset": preset, "data_dir": data_dir}, PRESETS)
        self.sizes = SIZES[preset]
        self.device = device
        self.compiled = compiled
        self._trained: dict[tuple[int, str], Objective] = {}
        self.train = self.examples("cifar10", "train", self.sizes.train)
        self.test = self.examples("cifar10", "test", self.sizes.test)
        name = TOY_NEGATIVES["svhn"] if self.settings.toy_data else "svhn"
        negatives = prepare(name, "test", data_dir, offline=False).images[: self.sizes.test]
        self.negatives: Tensor = as_tensor(negatives).clone()

    def __getstate__(self) -> dict[str, object]:
        """Another process needs only the images and the settings."""
        return vars(self) | {"_trained": {}}

    def _actual(self, in_dist: str) -> str:
        return TOY_IN_DIST[in_dist] if self.settings.toy_data else in_dist

    def examples(self, in_dist: str, split: str, count: int) -> Examples:
        whole = prepare(self._actual(in_dist), split, self.settings.data_dir, offline=False)
        return Examples(*(tensor[:count].clone() for tensor in as_examples(whole)))

    def spec(self, name: str, backbone: str, in_dist: str = "cifar10") -> TrainingSpec:
        spec = training_spec(name, self._actual(in_dist), backbone, 0, self.settings)
        recipe = spec.recipe.model_copy(update={"epochs": self.sizes.epochs})
        return spec.model_copy(update={"recipe": recipe})

    def untrained(self, name: str, backbone: str, in_dist: str = "cifar10") -> Objective:
        spec = self.spec(name, backbone, in_dist)
        return build_network(spec, SETS[in_dist].classes, self.device)

    def trained(self, name: str, backbone: str = "", in_dist: str = "cifar10") -> Objective:
        network = self.untrained(name, backbone, in_dist)
        if (key := (network.classes, network.spec.key)) not in self._trained:
            train(network, self.examples(in_dist, "train", self.sizes.train))
            self.keep(network)
        return self._trained[key]

    def keep(self, network: Objective) -> None:
        """A network that one benchmark has trained serves the others."""
        self._trained[network.classes, network.spec.key] = network


def as_loaded(network: Objective) -> Objective:
    """The network as the workflow's jobs load it."""
    return frozen(network.spec, network.classes, network.state_dict(), network.device)


def as_usual(network: Objective) -> Objective:
    """The same weights in torch's default layout, with no layer folded."""
    usual = copy.deepcopy(network)
    usual.to(memory_format=torch.contiguous_format)
    return usual


def as_floats(images: Tensor) -> Tensor:
    return (images / 255).contiguous()


def as_pixels(images: Tensor) -> NDArray[np.uint8]:
    return images.permute(0, 2, 3, 1).contiguous().numpy()
