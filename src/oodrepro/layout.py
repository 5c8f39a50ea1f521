"""Where each file of a run lives."""

from dataclasses import dataclass
from pathlib import Path

from oodrepro.config.specs import AttackSpec, NetworkSpec, ScoringSpec
from oodrepro.data.catalogue import SETS, evaluation_split


def training_split(name: str) -> str:
    return "train" if "train" in SETS[name].sizes else "all"


@dataclass(frozen=True)
class Layout:
    """The folder `<results_dir>/<preset>`. All but `work/` and `logs/` is meant to be committed.

    Weights and adversarial sets carry a key of their settings in their names, so a file made
    under other settings is never taken for the right one.
    """

    root: Path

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
        folder = self.work / "weights" / spec.in_dist / spec.backbone
        return folder / f"{spec.name}.seed{spec.seed}.{spec.key}.safetensors"

    def attack(self, spec: AttackSpec) -> Path:
        victim = spec.classifier
        folder = self.work / "attacks" / victim.in_dist / victim.backbone
        return folder / f"{spec.name}.seed{victim.seed}.{spec.key}.npz"

    def receipt(self, spec: ScoringSpec) -> Path:
        """The list of the measurements that a scoring job made."""
        subject = spec.classifier
        folder = self.work / "receipts" / subject.in_dist / subject.backbone
        return folder / f"{spec.group}.seed{subject.seed}.{spec.key}.json"
