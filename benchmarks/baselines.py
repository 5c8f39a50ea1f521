"""Five detectors on one classifier, fitted and scored, against pytorch-ood's."""

from typing import Any

import torch
from pytorch_ood import detector as theirs
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.race import AUROC_TOLERANCE, Race, auroc, fastest_kernels, timed
from benchmarks.workload import Workload, as_floats, as_loaded, as_usual
from oodrepro.compute.runtime import batch_size
from oodrepro.config.settings import Settings
from oodrepro.detectors.knn import NearestNeighbours
from oodrepro.detectors.msp import MaximumSoftmax
from oodrepro.detectors.odin import SteppedSoftmax
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.relative_mahalanobis import RelativeMahalanobis
from oodrepro.detectors.vim import VirtualLogit
from oodrepro.measurements import Scores
from oodrepro.networks.backbone import Backbone
from oodrepro.training.classification import Classifier
from oodrepro.training.objective import Examples, Objective

# ODIN's published setting for CIFAR-10.
_TEMPERATURE, _STEP = 1000, 0.0014


def our_scores(
    network: Objective, settings: Settings, train: Examples, images: Tensor
) -> dict[str, Scores]:
    assert isinstance(network, Classifier)
    probe = Probe(network)
    detectors = {
        "msp": MaximumSoftmax(probe),
        "odin": SteppedSoftmax(probe, _TEMPERATURE, _STEP),
        "knn": NearestNeighbours(probe, settings.knn.neighbours),
        "vim": VirtualLogit(probe, settings.vim.principal_share),
        "relative_mahalanobis": RelativeMahalanobis(probe),
    }
    return {name: d.fit(train, train).score(images) for name, d in detectors.items()}


class Embedding(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, images: Tensor) -> Tensor:
        return self.backbone.embed(images)


def their_scores(
    network: Objective, settings: Settings, train: Examples, images: Tensor
) -> dict[str, Tensor]:
    """Each detector as its documentation uses it: `fit` on a loader, then a call per batch."""
    assert isinstance(network, Classifier)
    backbone, device = network.backbone, network.device
    embed, size = Embedding(backbone), batch_size(device)
    principal = int(settings.vim.principal_share * backbone.features)
    detectors: dict[str, Any] = {
        "msp": theirs.MaxSoftmax(network),
        "odin": theirs.ODIN(network, eps=_STEP, temperature=_TEMPERATURE),
        "knn": theirs.KNN(embed, k=settings.knn.neighbours),
        "vim": theirs.ViM(embed, principal, *backbone.head.parameters()),
        "relative_mahalanobis": theirs.RMD(embed),
    }
    loader = DataLoader(TensorDataset(as_floats(train.images), train.targets), size)
    batches, scores = as_floats(images).split(size), {}
    for name, detector in detectors.items():
        detector.to(device)
        if detector.requires_fit:
            detector.fit(loader)
        with torch.no_grad():
            scores[name] = -torch.cat([detector(batch.to(device)).cpu() for batch in batches])
    return scores


def race(workload: Workload) -> Race:
    network = workload.trained("cross_entropy", "resnet34")
    loaded, usual = as_loaded(network), as_usual(network)
    clean, repeats = workload.test.images, workload.sizes.repeats
    work = (workload.settings, workload.train, torch.cat([clean, workload.negatives]))
    our_time, ours = timed(lambda: our_scores(loaded, *work), repeats)
    with fastest_kernels():
        their_time, others = timed(lambda: their_scores(usual, *work), repeats)
    gaps = {n: abs(auroc(ours[n], len(clean)) - auroc(others[n], len(clean))) for n in ours}
    worst = max(gaps, key=gaps.__getitem__)
    answers = f"AUROCs at most {gaps[worst]:.3f} apart ({worst})"
    return Race(our_time, their_time, gaps[worst] <= AUROC_TOLERANCE, answers)
