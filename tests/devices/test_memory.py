"""What the presets take of a card, counted on the meta device, and what a full card leads to."""

from contextlib import nullcontext

import pytest
import torch
import yaml
from second_device import Memory

import runs
import toys
from oodrepro.compute.runtime import map_batches
from oodrepro.config.specs import AttackSpec, TrainingSpec
from oodrepro.core.addresses import failure
from oodrepro.core.gpus import JOB_MEMORY
from oodrepro.data.catalogue import SETS
from oodrepro.methods.networks import NETWORKS
from oodrepro.training.networks import build_network
from oodrepro.workflow.jobs import full_gpu
from toys import network_spec

META = torch.device("meta")
# In MiB: CUDA's own, cuDNN's workspace, and what the allocator cannot reuse.
OVERHEAD = 1200


def mebibytes_of_training(spec):
    """In float32, which a card without bfloat16 trains in."""
    entry, size = SETS[spec.in_dist], spec.recipe.batch_size
    with META:
        network = build_network(spec, entry.classes, META)
        images, targets = torch.empty(size, 3, entry.side, entry.side), torch.empty(size).long()
        if spec.name == "captioner":
            targets = torch.empty(size, 10, spec.options["words"]).long()
        elif entry.captioned:
            targets = torch.empty(size, 10, spec.options["embedding"])
    with Memory() as memory:
        network.loss(images, targets)
    # The weights, their gradients, two states of the optimiser, and the whole set as bytes.
    weights = sum(parameter.nbytes for parameter in network.parameters())
    return (memory.peak + 4 * weights + max(entry.sizes.values()) * images[0].numel()) / 2**20


@pytest.mark.slow
def test_every_training_of_standard_fits_a_card_of_8_gb(monkeypatch):
    # The meta device knows no autocast, which Glow only switches off.
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    jobs = runs.planned(toys.settings(preset="standard")).jobs.values()
    specs = [job.spec for job in jobs if isinstance(job.spec, TrainingSpec)]
    # A classifier's loss adds little to its backbone, and the largest set comes last.
    specs.sort(key=lambda spec: (max(SETS[spec.in_dist].sizes.values()), spec.name == "dirichlet"))
    kinds = {spec.backbone or spec.objective: spec for spec in specs}
    needs = {kind: mebibytes_of_training(spec) for kind, spec in kinds.items()}
    assert max(needs.values()) + OVERHEAD < JOB_MEMORY < 8192, needs
    # Its layers' concatenations alone are this large, so the count misses nothing of that size.
    channels = [(24, 32), (108, 16), (150, 8)]
    floats = sum((first + 12 * i) * side**2 for first, side in channels for i in range(16))
    assert needs["densenet100"] > 2 * 4 * floats * kinds["densenet100"].recipe.batch_size / 2**20


def advice(spec):
    text = full_gpu.advice(spec)
    assert "gpu_jobs=1" in text
    key, _, value = text.partition("--config ")[2].strip('"').partition("=")
    return {key: yaml.safe_load(value)}


@pytest.mark.parametrize("name", NETWORKS)
def test_the_advice_to_a_training_halves_its_batch(name):
    backbone = "show_attend_tell" if NETWORKS[name].reads_captions else "vgg13"
    spec = network_spec(name, "digits", backbone, 0, toys.settings())
    lowered = network_spec(name, "digits", backbone, 0, toys.settings(**advice(spec)))
    assert lowered.recipe.batch_size == spec.recipe.batch_size // 2


@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_the_advice_to_cw_lowers_its_batch_under_either_protocol(preset):
    def planned(**config):
        chosen = {"datasets": "cifar10", "backbones": "resnet34", "negatives": "cw"}
        jobs = runs.planned(toys.settings(preset=preset, **chosen, **config)).jobs.values()
        return next(j.spec for j in jobs if isinstance(j.spec, AttackSpec) and j.spec.name == "cw")

    assert planned(**advice(planned())).settings["batch_size"] == 50


def failing_above(most, error):
    def doubled(rows, labels):
        if len(rows) > most:
            raise error
        return 2 * rows[:, 0] + labels

    return lambda count: map_batches(doubled, toys.CPU, torch.eye(count), torch.arange(count))


@pytest.mark.parametrize("most", [1, 7, 50])
@pytest.mark.parametrize("count", [1, 13, 230])
def test_halving_keeps_every_row_in_its_place(most, count):
    in_users_code = failure("It failed", error := torch.OutOfMemoryError("CUDA out of memory."))
    in_users_code.__cause__ = error
    for raised in (error, in_users_code, RuntimeError("CUDNN_STATUS_ALLOC_FAILED")):
        assert failing_above(most, raised)(count).tolist() == [2, *range(1, count)]


@pytest.mark.parametrize(("most", "message"), [(0, "CUDA out of memory"), (1, "another fault")])
def test_halving_ends_at_one_image_and_hides_no_other_fault(most, message):
    with pytest.raises(RuntimeError, match=message):
        failing_above(most, RuntimeError(message))(5)
