"""Where each file of a run lives."""

from dataclasses import dataclass
from pathlib import Path

from oodrepro.config.checkpoints import checkpoint_path
from oodrepro.config.specs import AttackSpec, NetworkSpec, Spec
from oodrepro.core.provenance import NetworkRecord
from oodrepro.core.storage import load_tensor_header
from oodrepro.data.catalogue import evaluation_split, training_split


def _stem(name: str, network: NetworkSpec, spec: Spec) -> Path:
    return Path(network.in_dist, network.backbone, f"{name}.seed{network.seed}.{spec.key}")


@dataclass(frozen=True)
class Layout:
    """The folder `<results_dir>/<preset>`. Its measurements and CSV files are meant to be kept.

    Weights and adversarial sets carry a key of their settings in their names, so a file made
    under other settings is never taken for the right one.
    """

    root: Path
    data_dir: Path = Path("data")

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    def images(self, name: str, split: str) -> Path:
        return self.work / "images" / name / f"{split}.npz"

    def training_images(self, name: str) -> Path:
        return self.images(name, training_split(name))

    def test_images(self, name: str) -> Path:
        return self.images(name, evaluation_split(name))

    def weights(self, spec: NetworkSpec) -> Path:
        return self.work / "weights" / f"{_stem(spec.name, spec, spec)}.safetensors"

    def checkpoint(self, spec: NetworkSpec) -> Path:
        return self.weights(spec).with_suffix(".checkpoint")

    def released(self, spec: NetworkSpec) -> Path:
        return checkpoint_path(spec.options["checkpoint"], self.data_dir)

    def passes(self, weights: str) -> Path:
        """The stored outputs of the classifier whose weights have this fingerprint."""
        return self.work / "passes" / weights

    def attack(self, spec: AttackSpec) -> Path:
        return self.work / "attacks" / f"{_stem(spec.name, spec.classifier, spec)}.npz"

    def network_record(self, spec: NetworkSpec) -> NetworkRecord:
        return NetworkRecord(**load_tensor_header(self.weights(spec), "weights")["record"])

    @property
    def markers(self) -> Path:
        """Empty files, which stand in Snakemake for work whose results it must never delete."""
        return self.work / "markers"

    @property
    def running(self) -> Path:
        """Each running job holds a seat here."""
        return self.work / "running"

    @property
    def orders(self) -> Path:
        return self.work / "orders"

    def order(self, output: Path) -> Path:
        """Where the job that makes `output` finds its settings."""
        return self.orders / f"{output.relative_to(self.work)}.json"

    def stamp(self, target: str) -> Path:
        """Of the files that this target renders, beside the CSV files that are committed."""
        return self.work / "rendered" / target
