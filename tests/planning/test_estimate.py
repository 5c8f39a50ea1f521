"""The estimate of a run's time, with a clock and speeds that the tests set."""

from unittest.mock import Mock

import pytest
import torch

import toys
from oodrepro.config.specs import AttackSpec, TrainingSpec
from oodrepro.training.checkpoint import Checkpoint
from oodrepro.workflow import outlook
from oodrepro.workflow.jobs import preflight, timing
from oodrepro.workflow.outlook import Outlook, duration, estimate, look_ahead
from oodrepro.workflow.planning.agenda import draw_up
from oodrepro.workflow.planning.plan import Plan
from oodrepro.workflow.planning.workload import Step, load_of


def planned(tmp_path, *targets, **config):
    return Plan(toys.settings(results_dir=tmp_path, **config), targets)


def first(plan, kind, name):
    specs = (job.spec for job in plan.jobs.by_output.values())
    return next(spec for spec in specs if isinstance(spec, kind) and spec.name == name)


def test_training_counts_the_epochs_that_are_left(tmp_path):
    plan = planned(tmp_path, preset="reference", datasets="cifar10", backbones="vgg13")
    spec = first(plan, TrainingSpec, "dirichlet")
    assert list(load_of(spec, plan.layout).values()) == [30 * 47_500]
    network = torch.nn.Linear(1, 1)
    optimiser = torch.optim.SGD(network.parameters())
    Checkpoint(plan.layout.checkpoint(spec), "").save(network, optimiser, [0.0] * 10)
    assert list(load_of(spec, plan.layout).values()) == [20 * 47_500]


def test_an_attack_counts_its_steps(tmp_path):
    plan = planned(tmp_path, preset="standard", datasets="cifar10", negatives="bim")
    load = load_of(first(plan, AttackSpec, "bim"), plan.layout)
    assert [n for each, n in load.items() if each.step is Step.GRADIENT] == [5 * 10_000]


@pytest.mark.parametrize(("fixed", "each"), [(0, 1e-5), (0.05, 1e-3), (0.5, 0.002), (0.1, 0.3)])
def test_small_batches_tell_the_time_of_a_whole_one(fixed, each, monkeypatch):
    sizes = []
    monkeypatch.setattr(timing, "perf_counter", lambda: sum(fixed + each * n for n in sizes))
    assert timing._per_image(sizes.append, 256, toys.CPU) == pytest.approx(fixed / 256 + each)
    assert timing.perf_counter() < 4


@pytest.mark.parametrize(
    ("card", "at_once", "gpus", "expected"),
    [
        (None, 1, 0, "the CPU: about 10 hours (training 80%, scoring 20%)"),
        (None, 2, 1, "the CPU: about 5 hours"),
        (None, 16, 0, "the CPU: about 4 hours"),
        ("Card", 16, 1, "the Card: about 10 hours"),
        ("Card", 16, 2, "the Card: about 5 hours"),
    ],
)
def test_jobs_share_the_machine_but_none_is_divided(card, at_once, gpus, expected):
    jobs = [("train", {"a": 4000}), ("train", {"a": 2000, "b": 1000}), ("score", {"b": 1000})]
    assert expected in estimate(Outlook("auto", 1, at_once, gpus, jobs), {"a": 3.6, "b": 7.2}, card)


def test_a_duration_has_two_digits():
    shown = [duration(seconds) for seconds in (5, 754, 7100, 9000, 1e8)]
    assert shown == ["a minute", "13 minutes", "120 minutes", "2.5 hours", "1,200 days"]


@pytest.mark.parametrize(
    ("config", "starts"),
    [
        ({}, False),
        ({"preset": "standard", "offline": True, "data_dir": "absent"}, False),
        ({"preset": "quick", "datasets": "cifar10"}, True),
    ],
)
def test_only_a_long_run_pays_for_an_estimate(config, starts, tmp_path, monkeypatch):
    agenda = draw_up(planned(tmp_path, **config))
    monkeypatch.setattr(outlook.subprocess, "run", start := Mock())
    assert look_ahead(agenda, threads=1, at_once=1, gpus=0)
    assert start.called == starts


@pytest.mark.slow
def test_every_pass_of_a_whole_run_can_be_timed(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(timing, "_per_image", lambda run, *_: (run(2), 1)[1])
    plan = planned(tmp_path)
    jobs = [("score", load_of(job.spec, plan.layout)) for job in plan.jobs.by_output.values()]
    assert preflight.main(Outlook("cpu", 1, 1, 0, jobs)) == 0
    assert f"about {duration(sum(sum(load.values()) for _, load in jobs))}" in caplog.text


def test_a_run_goes_on_without_an_estimate(monkeypatch, caplog):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(preflight, "seconds_per_image", full)
    assert preflight.main(Outlook("cpu", 1, 1, 0, [("train", {})])) == 0
    assert "No estimate of the time on the CPU. The GPU ran out of memory" in caplog.text
