"""What only a GPU can show. The objectives and the detectors have CUDA tests of their own."""

import copy

import pytest
import torch

import toys
from oodrepro.attacks.generate import run_attack
from oodrepro.compute.runtime import started
from oodrepro.core.cells import ATTACKS
from oodrepro.core.errors import explain
from oodrepro.training.loop import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

# With the one whose critic takes further steps.
OBJECTIVES = [*toys.ONE_OF_EACH_OBJECTIVE, "dvn_reading_lambda_100"]


@pytest.fixture
def gpu(tmp_path):
    with started("cuda", 1, tmp_path) as device:
        yield device
    torch.use_deterministic_algorithms(False)


def trained_on(gpu, name, compiled=False, **recipe):
    network = toys.untrained(name, gpu, **recipe)
    train(network, toys.digits("train"), compiled=compiled)
    return network


@pytest.mark.parametrize("name", ["cross_entropy", "dvn", "encoders"])
def test_the_seed_decides_the_weights(gpu, name):
    first, again = (trained_on(gpu, name, shift=2).state_dict() for _ in range(2))
    torch.testing.assert_close(first, again, rtol=0, atol=0)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_replayed_pass_trains_to_the_weights_of_a_plain_one(gpu, name, monkeypatch):
    def weights():
        network = toys.untrained(name, gpu, epochs=2, batch_size=8)
        train(network, toys.head(toys.examples_for(name), 32))
        return network.state_dict()

    replayed = weights()
    monkeypatch.setattr("oodrepro.training.loop.Replayed", lambda one_pass, _: one_pass)
    torch.testing.assert_close(replayed, weights(), rtol=0, atol=0)


def test_a_compiled_loss_trains_as_well(gpu):
    """To the end, since halfway there the least change moves the accuracy by many points."""
    plain, compiled = (
        trained_on(gpu, "cross_entropy", flag, epochs=12).assess(toys.digits("test"))["accuracy"]
        for flag in (False, True)
    )
    assert compiled == pytest.approx(plain, abs=3)


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_succeeds_as_on_the_cpu(gpu, name):
    settings, examples = getattr(toys.settings().attacks, name), toys.head(toys.digits("test"), 50)
    on_cpu, on_gpu = (
        run_attack(settings, copy.deepcopy(toys.trained("cross_entropy")).to(device), *examples)
        for device in (toys.CPU, gpu)
    )
    assert on_gpu.fooled.sum().item() == pytest.approx(on_cpu.fooled.sum().item(), abs=5)


def test_running_out_of_memory_is_explained(gpu):
    with pytest.raises(torch.OutOfMemoryError) as raised:
        torch.empty(2**45, device=gpu)
    assert "ran out of memory" in explain(raised.value)
