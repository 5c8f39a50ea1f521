"""The nine baselines that need no gradient and that pytorch-ood has too, fitted and scored."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_ood import detector as theirs
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.race import AUROC_TOLERANCE, Race, auroc, fastest_kernels, timed
from benchmarks.workload import Workload, as_floats, as_loaded, as_usual
from oodrepro.compute.runtime import batch_size
from oodrepro.config.settings import Settings
from oodrepro.detectors.base import Detector, build_detector, readers_of
from oodrepro.detectors.probe import Probe
from oodrepro.measurements import Scores
from oodrepro.methods.specs import method_spec
from oodrepro.training.classification import Classifier
from oodrepro.training.objective import Examples, Objective

_METHODS = (
    *("msp", "energy", "max_logit", "knn", "vim"),
    *("relative_mahalanobis", "react", "ash", "gram"),
)


def our_scores(
    network: Objective, settings: Settings, train: Examples, images: Tensor
) -> tuple[dict[str, Detector], dict[str, Scores]]:
    assert isinstance(network, Classifier)
    specs = {name: method_spec(name, "cifar10", 0, settings) for name in _METHODS}
    probe = Probe(network, readers_of(specs.values()))
    fitted = {name: build_detector(spec, probe).fit(train, train) for name, spec in specs.items()}
    return fitted, {name: detector.score(images) for name, detector in fitted.items()}


def _like(ours: Mapping[str, Any], network: Classifier) -> dict[str, Any]:
    """Their detectors, with our settings."""
    backbone = network.backbone
    layers = [nn.Sequential(backbone.normalise, backbone.stages[0]), *backbone.stages[1:]]
    pooled = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1))
    embed, head = nn.Sequential(pooled, nn.Flatten()), nn.Sequential(nn.Flatten(), backbone.head)
    orders = list(range(1, ours["gram"].orders + 1))
    gram = theirs.Gram(nn.Sequential(pooled[-1], head), layers, network.classes, orders)
    gram.validation_fraction = 0
    principal = int(ours["vim"].principal_share * backbone.features)
    return {
        "msp": theirs.MaxSoftmax(network),
        "energy": theirs.EnergyBased(network),
        "max_logit": theirs.MaxLogit(network),
        "knn": theirs.KNN(embed, k=ours["knn"].neighbours),
        "vim": theirs.ViM(embed, principal, *backbone.head.parameters()),
        "relative_mahalanobis": theirs.RMD(embed),
        "react": theirs.ReAct(pooled, head, percentile=ours["react"].quantile),
        "ash": theirs.ASH(pooled, head, "ash-s", ours["ash"].share),
        "gram": gram,
    }


@torch.no_grad()
def their_scores(
    network: Objective, ours: Mapping[str, Any], train: Examples, images: Tensor
) -> dict[str, Tensor]:
    """Each detector as its documentation uses it: `fit` on a loader, then a call per batch."""
    assert isinstance(network, Classifier)
    device, size = network.device, batch_size(network.device)
    loader = DataLoader(TensorDataset(as_floats(train.images), train.targets), size)
    batches, scores = as_floats(images).split(size), {}
    for name, detector in _like(ours, network).items():
        detector.to(device)
        if detector.requires_fit:
            detector.fit(loader)
        if name == "gram":
            # They would weigh the stages by a random tenth of the images.
            detector.layer_norm = ours[name].usual.float()
        scores[name] = -torch.cat([detector(batch.to(device)).cpu() for batch in batches])
    return scores


def race(workload: Workload) -> Race:
    network = workload.trained("cross_entropy", "resnet34")
    loaded, usual = as_loaded(network), as_usual(network)
    clean, repeats = workload.test.images, workload.sizes.repeats
    work = (workload.train, torch.cat([clean, workload.negatives]))
    our_time, (fitted, ours) = timed(lambda: our_scores(loaded, workload.settings, *work), repeats)
    with fastest_kernels():
        their_time, others = timed(lambda: their_scores(usual, fitted, *work), repeats)
    gaps = {n: abs(auroc(ours[n], len(clean)) - auroc(others[n], len(clean))) for n in ours}
    worst = max(gaps, key=gaps.__getitem__)
    answers = f"AUROCs at most {gaps[worst]:.3f} apart ({worst})"
    return Race(our_time, their_time, gaps[worst] <= AUROC_TOLERANCE, answers)
