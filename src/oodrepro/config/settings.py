"""Every key of `config.yaml`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from oodrepro.cells import ATTACKS
from oodrepro.config import baselines
from oodrepro.config.attacks import Attacks
from oodrepro.config.base import Section, Splits
from oodrepro.config.captions import Captions
from oodrepro.config.classifiers import Classifiers
from oodrepro.config.dirichlet import Dirichlet
from oodrepro.config.dvn import Dvn, Glow, PixelCnn


def _as_list(value: Any) -> Any:
    """Lets the command line say `methods=msp,dvn` or `seeds=1`."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Folder = Annotated[Path, BeforeValidator(lambda value: Path(str(value)).expanduser())]


class Settings(Section):
    preset: str = "demo"
    data_dir: Folder = Path("data")
    results_dir: Folder = Path("results")
    offline: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"
    # Per job. It is not taken from `--cores`, because the last digits of a sum depend on it.
    threads: PositiveInt = 1
    # How many jobs share the GPU.
    gpu_jobs: PositiveInt = 2
    seeds: Annotated[tuple[NonNegativeInt, ...], BeforeValidator(_as_list), Field(min_length=1)] = (
        0,
    )
    # Points by which a measured number may differ from the published one and count as reproduced.
    tolerance: NonNegativeFloat = 2

    # Each of these narrows the run. Empty means no limit.
    datasets: Names = ()
    backbones: Names = ()
    methods: Names = ()
    negatives: Names = ()
    # Held against ResNet-34 on CIFAR-10, beyond the negatives that the DVN paper prints.
    extra_negatives: Names = ("isun", *ATTACKS)
    # Replaces every set by images that ship in the dependencies.
    toy_data: bool = False

    splits: Splits = Splits()
    classifiers: Classifiers = Classifiers()
    attacks: Attacks = Attacks()
    dvn: Dvn = Dvn()
    glow: Glow = Glow()
    pixelcnn: PixelCnn = PixelCnn()
    captions: Captions = Captions()
    dirichlet: Dirichlet = Dirichlet()
    odin: baselines.Odin = baselines.Odin()
    stepped_accuracy: baselines.SteppedAccuracy = baselines.SteppedAccuracy()
    mahalanobis: baselines.Mahalanobis = baselines.Mahalanobis()
    lid: baselines.Lid = baselines.Lid()
    kd_pu: baselines.KernelDensity = baselines.KernelDensity()
    mc_dropout: baselines.McDropout = baselines.McDropout()
    learned_confidence: baselines.LearnedConfidence = baselines.LearnedConfidence()
    semantic: baselines.Semantic = baselines.Semantic()
