"""Every key of `config.yaml`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
)

from oodrepro.config import baselines, lee
from oodrepro.config.attacks import Attacks
from oodrepro.config.base import Caps, Folder, Recipe, Section, Splits
from oodrepro.config.classifiers import Classifiers
from oodrepro.config.dirichlet import DirichletSettings
from oodrepro.config.dvn import CaptionsSettings, DvnSettings, GlowSettings, PixelCnnSettings
from oodrepro.config.feature_verifier import FeatureVerifierSettings
from oodrepro.config.own import Own
from oodrepro.config.pretrained_verifier import PretrainedVerifierSettings
from oodrepro.core.cells import ATTACKS, architecture_of


def _as_list(value: Any) -> Any:
    """Lets the command line say `methods=msp,dvn` or `seeds=1`."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int) else value


def _for_snakemake(folder: Path) -> Path:
    if {"{", "}"} & set(str(folder)):
        raise ValueError("Snakemake takes braces for wildcards, so choose a name without them")
    # Its backups of a file would leave their folder.
    return folder.resolve() if ".." in folder.parts else folder


def _least(*limits: int | None) -> int | None:
    return min(filter(None, limits), default=None)


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Seeds = Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_as_list), Field(min_length=1)]


class Settings(Section):
    preset: str = "demo"
    data_dir: Folder = Path("data")
    results_dir: Annotated[Folder, AfterValidator(_for_snakemake)] = Path("results")
    offline: bool = False
    # Whether a run may overwrite measurements that were made with other weights or settings.
    replace: bool = False
    # Measure every cell of the targets again, though it is stored and up to date.
    remeasure: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"
    # Per job. It is not taken from `--cores`, because the last digits of a sum depend on it.
    threads: PositiveInt = 1
    # How many jobs share each GPU. `None` means two, or one if the card has no room for two.
    gpu_jobs: PositiveInt | None = None
    # Train through `torch.compile`. As with `device`, changing it measures nothing again.
    compile: bool = False
    seeds: Seeds = (0,)
    # Points by which a measured number may differ from the published one and count as reproduced.
    tolerance: NonNegativeFloat = 2

    # Each of these narrows the run. Empty means no limit.
    datasets: Names = ()
    backbones: Names = ()
    methods: Names = ()
    negatives: Names = ()
    # Tested on ResNet-34 on CIFAR-10, beyond the negatives that the DVN paper prints.
    extra_negatives: Names = ("isun", *ATTACKS)
    # A set that tunes the leaderboard's detectors and a user's own, which are not tested on it.
    tune_on: str | None = None
    # Costly tables and figures, which are measured only if named here or as a target.
    extra_tables: Names = ()
    # Data sets, backbones and methods that run only if `datasets` and its like name them. A pair,
    # as in `cifar100/resnet34`, runs if both are named, or if that classifier is released.
    leave_out: Names = ()
    # Backbones whose plain classifier is the one that Lee et al. released, and is not trained.
    released: Names = ()
    # `lee` makes the attacks and tunes the baselines of DVN's tables exactly as Lee et al. do.
    protocol: Literal["general", "lee"] = "general"
    # Use every image, whatever `splits.train`, `splits.test`, `attacks.images` and `caps` say.
    uncapped: bool = False
    # Replaces every set by images that ship in the dependencies.
    toy_data: bool = False

    own: Own = Own()

    splits: Splits = Splits()
    caps: dict[str, Caps] = Field(default_factory=dict)
    classifiers: Classifiers = Classifiers()
    attacks: Attacks = Attacks()
    dvn: DvnSettings = DvnSettings()
    glow: GlowSettings = GlowSettings()
    pixelcnn: PixelCnnSettings = PixelCnnSettings()
    captions: CaptionsSettings = CaptionsSettings()
    dirichlet: DirichletSettings = DirichletSettings()
    feature_verifier: FeatureVerifierSettings = FeatureVerifierSettings()
    pretrained_verifier: PretrainedVerifierSettings = PretrainedVerifierSettings()
    odin: baselines.OdinSettings = baselines.OdinSettings()
    stepped_accuracy: baselines.SteppedAccuracySettings = baselines.SteppedAccuracySettings()
    mahalanobis: baselines.MahalanobisSettings = baselines.MahalanobisSettings()
    lid: baselines.LidSettings = baselines.LidSettings()
    kd_pu: baselines.KernelDensitySettings = baselines.KernelDensitySettings()
    knn: baselines.KnnSettings = baselines.KnnSettings()
    vim: baselines.VimSettings = baselines.VimSettings()
    gram: baselines.GramSettings = baselines.GramSettings()
    mc_dropout: baselines.McDropoutSettings = baselines.McDropoutSettings()
    learned_confidence: baselines.LearnedConfidenceSettings = baselines.LearnedConfidenceSettings()
    semantic: baselines.SemanticSettings = baselines.SemanticSettings()

    def splits_of(self, in_dist: str) -> Splits:
        if self.uncapped:
            return self.splits.model_copy(update={"train": None, "test": None})
        caps = self.caps.get(in_dist, Caps()).model_dump(include=set(Splits.model_fields))
        lowered = {key: _least(getattr(self.splits, key), cap) for key, cap in caps.items()}
        return self.splits.model_copy(update=lowered)

    def attacked_of(self, in_dist: str, attack: str) -> int | None:
        caps = self.caps.get(in_dist, Caps())
        limits = (caps.attacked, caps.deepfool if attack == "deepfool" else None)
        return None if self.uncapped else _least(self.attacks.images, *limits)

    def remembered_of(self, in_dist: str) -> int | None:
        cap = None if self.uncapped else self.caps.get(in_dist, Caps()).remembered
        return _least(self.pretrained().remembered, cap)

    def recipe_of(self, in_dist: str, backbone: str) -> Recipe:
        recipe: Recipe = getattr(self.classifiers, backbone)
        caps = self.caps.get(in_dist, Caps())
        width, epochs = caps.width or recipe.width, caps.epochs or recipe.epochs
        lowered = {"width": min(recipe.width, width), "epochs": min(recipe.epochs, epochs)}
        return recipe.model_copy(update=lowered)

    def pretrained(self) -> PretrainedVerifierSettings:
        """Uncapped, its sizes and its attack are the defaults."""
        own = self.pretrained_verifier
        if self.uncapped:
            return PretrainedVerifierSettings(encoder=own.encoder, keep=own.keep)
        return own

    def is_released(self, in_dist: str, backbone: str) -> bool:
        return backbone in self.released and lee.covers(in_dist, backbone)

    def follows_lee(self, in_dist: str, backbone: str) -> bool:
        return self.protocol == lee.LEE and lee.covers(in_dist, architecture_of(backbone))
