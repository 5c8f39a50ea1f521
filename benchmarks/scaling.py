"""Time and peak memory at the usual number of images, and at ten times as many."""

import pickle
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch
from torch import Tensor

from benchmarks.race import timed
from benchmarks.workload import Workload, as_loaded
from oodrepro.attacks.generate import run_attack
from oodrepro.compute.runtime import choose_device, make_repeatable
from oodrepro.core.processors import keep_freed_memory
from oodrepro.detectors.base import Detector, build_detector
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import Tunable
from oodrepro.methods.records import METHODS, ON_ANY_CLASSIFIER
from oodrepro.methods.specs import method_spec
from oodrepro.training.classification import Classifier
from oodrepro.training.loop import train
from oodrepro.training.objective import Examples

COLUMNS = ("name", "device", "images", "seconds", "peak_mb", "peak_gpu_mb")

_BACKBONE = "resnet18"
_TUNING_IMAGES = 40
_SAMPLES = 10


def _fitted(workload: Workload, classifier: Classifier) -> Iterator[Detector]:
    """Every detector that needs no classifier of its own, each at its costliest setting."""
    probe, fit = Probe(classifier), workload.test
    for name in (*ON_ANY_CLASSIFIER, "dvn"):
        spec = method_spec(name, "cifar10", 0, workload.settings)
        keywords = dict(spec.settings)
        keywords |= {
            key: keywords[key][-1:] for key in ("steps", "temperatures") if key in keywords
        }
        keywords |= {"samples": _SAMPLES} if name == "dvn" else {}
        verifier = METHODS[name].verifier
        network = as_loaded(workload.untrained(verifier, "")) if verifier else None
        detector = build_detector(spec.model_copy(update={"settings": keywords}), probe, network)
        detector.fit(workload.train, fit)
        if isinstance(detector, Tunable):
            detector.tune([fit.images[:_TUNING_IMAGES]], workload.negatives[:_TUNING_IMAGES])
        yield detector


def _repeated(tensor: Tensor, count: int) -> Tensor:
    return tensor[torch.arange(count) % len(tensor)]


def _work(workload: Workload, stage: str, examples: Examples) -> Callable[[], object]:
    """Time and memory do not depend on the weights, so no network is trained beforehand."""
    network = workload.untrained("cross_entropy", _BACKBONE)
    if stage == "train":
        return lambda: train(network, examples)
    loaded = as_loaded(network)
    assert isinstance(loaded, Classifier)
    if stage == "attack":
        labels = Probe(loaded).predict(examples.images)
        return lambda: run_attack(workload.settings.attacks.fgsm, loaded, examples.images, labels)
    detectors = list(_fitted(workload, loaded))
    return lambda: [detector.score(examples.images) for detector in detectors]


def _run(pickled: bytes, stage: str, count: int, threads: int) -> tuple[float, int, int]:
    """In a process of its own, set up as a job is, since a process's peak memory never falls."""
    workload: Workload = pickle.loads(pickled)
    keep_freed_memory()
    torch.set_num_threads(threads)
    make_repeatable(choose_device(workload.device.type))
    examples = Examples(*(_repeated(tensor, count) for tensor in workload.train))
    seconds, _ = timed(_work(workload, stage, examples))
    on_gpu = torch.cuda.max_memory_allocated() if workload.device.type == "cuda" else 0
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000, on_gpu // 10**6


def measure(workload: Workload) -> Iterator[tuple[str, int, float, int, int]]:
    # As bytes, the images need no shared memory.
    pickled = pickle.dumps(workload)
    for stage in ("train", "attack", "score"):
        for count in (workload.sizes.test, 10 * workload.sizes.test):
            # A spawned process would inherit this one's peak.
            with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
                job = pool.submit(_run, pickled, stage, count, torch.get_num_threads())
                yield stage, count, *job.result()
