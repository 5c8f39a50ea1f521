"""Every detector that both we and pytorch-ood can run, from the images to each one's AUROC.

Theirs are run as their manual compares detectors: each is fitted on a loader, and a `Benchmark`
then shares the test images' logits and features among them.
"""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from typing import Any

import torch
from pytorch_ood import detector as theirs
from pytorch_ood.benchmark import Benchmark
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.race import AUROC_TOLERANCE, Race, auroc, fastest_kernels, timed
from benchmarks.workload import Workload, as_floats, as_loaded, as_usual
from oodrepro.compute.runtime import batch_size
from oodrepro.config.settings import Settings
from oodrepro.detectors.base import Detector, build_detector, readers_of
from oodrepro.detectors.plugin import OwnDetector
from oodrepro.detectors.probe import Probe
from oodrepro.methods.library import ADDRESS, FITTED_ON_VALIDATION, LIBRARY
from oodrepro.methods.specs import method_spec
from oodrepro.training.classification import Classifier
from oodrepro.training.objective import Examples

# Where we have a method of our own, it runs in place of the library's.
_OUR_NAMES = {
    "MaxSoftmax": "msp",
    "EnergyBased": "energy",
    "MaxLogit": "max_logit",
    "KNN": "knn",
    "ViM": "vim",
    "RMD": "relative_mahalanobis",
    "ReAct": "react",
    "ASH": "ash",
    "Gram": "gram",
}
# These run the model themselves, on either side.
_OWN_PASSES = ("ODIN", "MahalanobisODIN", "RankFeat")
_ONE_PASS = tuple(name for name in (*LIBRARY.values(), "Gram") if name not in _OWN_PASSES)

# By the name of the library's class.
Aurocs = dict[str, float]


class _Sets(Benchmark):  # type: ignore[misc]
    """As in CIFAR, there are five training images for each good test image, and each negative."""

    ood_names = ("svhn",)

    def __init__(self, workload: Workload) -> None:
        trained = len(workload.train.images)
        self.train = Examples(*(tensor[trained // 10 :] for tensor in workload.train))
        self.held_out = Examples(*(tensor[: trained // 10] for tensor in workload.train))
        clean, negatives = workload.test.images[: trained // 5], workload.negatives[: trained // 5]
        self.count, self.tested = len(clean), torch.cat([clean, negatives])

    def train_set(self, *, held_out: bool = False) -> TensorDataset:
        images, labels = self.held_out if held_out else self.train
        return TensorDataset(as_floats(images), labels)

    def test_sets(self) -> list[TensorDataset]:
        is_negative = torch.arange(len(self.tested)) >= self.count
        return [TensorDataset(as_floats(self.tested), -is_negative.long())]


def _our_detectors(network: Classifier, settings: Settings) -> dict[str, Detector]:
    specs = {title: method_spec(name, "cifar10", 0, settings) for title, name in _OUR_NAMES.items()}
    probe = Probe(network, readers_of(specs.values()))
    adapted = {title: OwnDetector(probe, ADDRESS + title, "", {}) for title in LIBRARY.values()}
    return {**adapted, **{title: build_detector(spec, probe) for title, spec in specs.items()}}


def _our_aurocs(detectors: Mapping[str, Detector], names: Iterable[str], sets: _Sets) -> Aurocs:
    fitted = {name: detectors[name].fit(sets.train, sets.held_out) for name in names}
    return {name: auroc(each.score(sets.tested), sets.count) for name, each in fitted.items()}


def _their_detectors(network: Classifier, ours: Mapping[str, Any]) -> dict[str, Any]:
    """With our settings."""
    backbone, head = network.backbone, network.backbone.head
    layers = [nn.Sequential(backbone.normalise, backbone.stages[0]), *backbone.stages[1:]]
    maps, pool = nn.Sequential(*layers), nn.AdaptiveAvgPool2d(1)
    pooled, on_pooled = nn.Sequential(maps, pool), nn.Sequential(nn.Flatten(), head)
    embed, on_maps = nn.Sequential(pooled, nn.Flatten()), nn.Sequential(pool, on_pooled)
    gram = theirs.Gram(on_maps, layers, network.classes, list(range(1, ours["Gram"].orders + 1)))
    gram.validation_fraction = 0
    principal = int(ours["ViM"].principal_share * backbone.features)
    arguments: dict[tuple[Any, ...], tuple[str, ...]] = {
        (network,): (
            *("MaxSoftmax", "EnergyBased", "MaxLogit", "Entropy", "GEN", "KLMatching"),
            *("OpenMax", "TemperatureScaling", "ODIN"),
        ),
        (embed,): ("GMM", "Mahalanobis", "MahalanobisODIN", "RMD"),
        (embed, head): ("fDBD", "LTS", "NCI", "NNGuide", "PNML", "SHE"),
        (pooled, on_pooled): ("SCALE", "VRA"),
    }
    plain = {n: getattr(theirs, n)(*given) for given, names in arguments.items() for n in names}
    return plain | {
        "KNN": theirs.KNN(embed, k=ours["KNN"].neighbours),
        "ViM": theirs.ViM(embed, principal, *head.parameters()),
        "DICE": theirs.DICE(embed, *head.parameters(), p=0.7),
        "ReAct": theirs.ReAct(pooled, on_pooled, percentile=ours["ReAct"].quantile),
        "ASH": theirs.ASH(pooled, on_pooled, "ash-s", ours["ASH"].share),
        "RankFeat": theirs.RankFeat(maps, on_maps),
        "GradNorm": theirs.GradNorm(network, lambda name: name.endswith("head.weight")),
        "GradUncertainty": theirs.GradUncertainty(network, lambda name: "head" in name),
        "Gram": gram,
    }


def _their_aurocs(
    network: Classifier, ours: Mapping[str, Any], names: Iterable[str], sets: _Sets
) -> Aurocs:
    device, size = network.device, batch_size(network.device)
    every = _their_detectors(network, ours)
    detectors = {name: every[name].to(device) for name in names}
    for name, detector in detectors.items():
        if detector.requires_fit:
            images = sets.train_set(held_out=ADDRESS + name in FITTED_ON_VALIDATION)
            detector.fit(DataLoader(images, size))
    # They weigh Gram's stages by a random tenth of the images, and stop short of the temperature.
    every["Gram"].layer_norm = ours["Gram"].usual.float()
    every["TemperatureScaling"].t.data.copy_(ours["TemperatureScaling"].own.detector.t)
    rows = sets.evaluate(list(detectors.values()), {"batch_size": size}, device)
    return {row["Detector"]: 100 * row["AUROC"] for row in rows}


@cache
def _races(workload: Workload) -> list[Race]:
    """After the detectors that one pass serves, and after all."""
    network, sets = workload.trained("cross_entropy", "resnet34"), _Sets(workload)
    loaded, usual = as_loaded(network), as_usual(network)
    assert isinstance(loaded, Classifier)
    assert isinstance(usual, Classifier)
    detectors = _our_detectors(loaded, workload.settings)
    races, gaps, our_total, their_total = [], dict[str, float](), 0.0, 0.0
    for names in (_ONE_PASS, _OWN_PASSES):
        our_time, ours = timed(partial(_our_aurocs, detectors, names, sets))
        with fastest_kernels():
            their_time, others = timed(partial(_their_aurocs, usual, detectors, names, sets))
        our_total, their_total = our_total + our_time, their_total + their_time
        gaps |= {name: abs(ours[name] - others[name]) for name in names}
        # Their OpenMax is wrong on a set in which some class is never predicted.
        if len(detectors["OpenMax"].probe.predict(sets.tested).unique()) < network.classes:
            gaps.pop("OpenMax", None)
        worst = max(gaps, key=gaps.__getitem__)
        answers = f"{len(gaps)} detectors, AUROCs at most {gaps[worst]:.3f} apart ({worst})"
        races.append(Race(our_total, their_total, gaps[worst] <= AUROC_TOLERANCE, answers))
    return races


def race(workload: Workload, *, one_pass: bool = False) -> Race:
    return _races(workload)[0 if one_pass else 1]
