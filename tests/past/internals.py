"""Every import from outside the released surface. When code moves, only this file follows it."""

from pathlib import Path

import torch

from oodrepro.cli.main import app
from oodrepro.config.load import load_settings
from oodrepro.config.settings import Settings
from oodrepro.config.specs import AttackSpec, NetworkSpec
from oodrepro.core.installation import PRESETS
from oodrepro.evaluation.run import load_run
from oodrepro.formats.weights import load_network
from oodrepro.methods.records import METHODS
from oodrepro.papers.registry import ARTEFACTS
from runs import planned

__all__ = ["app", "load_run"]


def methods():
    return list(METHODS)


def presets():
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def targets():
    return ["all", "compare", "report", *ARTEFACTS]


def default_settings():
    return Settings().model_dump()


def work_files(preset, empty):
    """The weights and attacks that a preset plans, by their paths under `work/`."""
    config = {"preset": preset, "data_dir": empty / "data", "results_dir": empty / "results"}
    plan = planned(load_settings(config, PRESETS))
    layout, specs = plan.layout, [job.spec for job in plan.jobs.values()]
    paths = [layout.weights(spec) for spec in specs if isinstance(spec, NetworkSpec)]
    paths += [layout.attack(spec) for spec in specs if isinstance(spec, AttackSpec)]
    return sorted(path.relative_to(layout.work).as_posix() for path in paths)


def logits(weights: Path, images):
    """What a stored classifier makes of N x H x W x 3 bytes."""
    network = load_network(weights, torch.device("cpu"))
    with torch.no_grad():
        return network(torch.tensor(images).permute(0, 3, 1, 2) / 255).tolist()
