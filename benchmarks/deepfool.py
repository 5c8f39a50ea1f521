"""The batched DeepFool against torchattacks' own. Both get frozen weights."""

import torchattacks

from benchmarks.race import Race, fastest_kernels, timed
from benchmarks.workload import Workload, as_floats, as_loaded, as_usual
from oodrepro.attacks.deepfool import BatchedDeepFool
from oodrepro.compute.runtime import as_input

_SAME_PIXEL = 0.1 / 255
# In float32, rounding decides whether an image that lands on the boundary takes another step.
_LEAST_SHARE = 0.8


def race(workload: Workload, in_dist: str) -> Race:
    network = workload.trained("cross_entropy", "resnet34", in_dist)
    loaded, usual = as_loaded(network), as_usual(network)
    sizes, settings = workload.sizes, workload.settings.attacks.deepfool
    count = sizes.attacked[in_dist == "cifar100"]
    images = as_floats(workload.examples(in_dist, "test", count).images).to(workload.device)
    # Under its predicted label, every image is attacked.
    labels = usual(images).argmax(1)
    batched = BatchedDeepFool(loaded, settings.steps, settings.overshoot)
    looped = torchattacks.DeepFool(usual, settings.steps, settings.overshoot)
    our_time, ours = timed(lambda: batched(as_input(images), labels))
    with fastest_kernels():
        their_time, theirs = timed(lambda: looped(images, labels))
    apart = (ours - theirs).abs().amax(dim=(1, 2, 3))
    same = int((apart < _SAME_PIXEL).sum())
    answers = f"{same} of {count} images within 0.1 grey levels, median {apart.median():.0e}"
    return Race(our_time, their_time, same >= _LEAST_SHARE * count, answers)
