"""Lee et al.'s protocol through the real jobs, on digits that stand in for CIFAR-10."""

import numpy as np
import pytest

import toys
from oodrepro.evaluation.results import results_in
from runs import perform, planned

pytestmark = pytest.mark.slow


def test_every_method_meets_the_same_triples(tmp_path):
    (tmp_path / "cifar10").mkdir()
    for split in ("train", "test"):
        images, labels = toys.digits(split)
        np.savez(tmp_path / "cifar10" / split, x=images.permute(0, 2, 3, 1), y=labels)
    methods = ["msp", "odin", "mahalanobis", "lid", "kd_pu"]
    settings = toys.settings(
        preset="reference",
        released=[],
        offline=True,
        data_dir=tmp_path,
        results_dir=tmp_path,
        datasets="cifar10",
        backbones="resnet34",
        methods=methods,
        negatives="bim",
        splits={"held_out": 50, "validation": 150, "test": 150},
        classifiers={"resnet34": toys.settings().classifiers.resnet34.model_dump() | {"epochs": 1}},
        odin={"temperatures": [1], "steps": [0, 0.005]},
        mahalanobis={"steps": [0]},
    )
    perform(plan := planned(settings, "compare"))

    on_bim = [r for r in results_in(plan.layout.root).by_cell.values() if r.cell.negative == "bim"]
    assert {result.cell.method for result in on_bim} == set(methods)
    for result in on_bim:
        (trial,) = result.trials
        triples = trial.description.provenance.attack.results["triples"]
        assert list(map(len, trial.scores)) == [2 * triples, triples]
        kinds = {deviation.kind for deviation in result.deviations}
        assert not kinds & {"other protocol", "other attack implementation"}
