"""A full-size DenseNet-100, folded, against plain eager torch: logits and the input's gradient."""

import copy

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from benchmarks.race import Race, fastest_kernels, timed
from benchmarks.workload import Workload, as_floats
from oodrepro.compute.runtime import as_input
from oodrepro.networks.backbones import build_backbone
from oodrepro.networks.folding import freeze

_LOGIT_TOLERANCE = 1e-3
# As a share of the gradient's length. Rounding switches a few of the ReLUs that lie at zero.
_GRADIENT_TOLERANCE = 0.02


def logits_and_gradient(
    network: nn.Module, images: Tensor, labels: Tensor
) -> tuple[Tensor, Tensor]:
    images = images.detach().requires_grad_()
    logits = network(images)
    (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(logits, labels), images)
    return logits.detach(), gradient


def race(workload: Workload) -> Race:
    """Time does not depend on the weights, so only the normalisations meet the data beforehand."""
    device, repeats = workload.device, workload.sizes.repeats
    pixels, labels = (tensor[: workload.sizes.attacked[0]].to(device) for tensor in workload.test)
    images = as_floats(pixels)
    torch.manual_seed(0)
    usual = build_backbone("densenet100", classes=10).to(device)
    update_bn([images], usual)
    folded = copy.deepcopy(usual.eval().requires_grad_(False))
    freeze(folded, device)
    our_time, ours = timed(lambda: logits_and_gradient(folded, as_input(images), labels), repeats)
    with fastest_kernels():
        their_time, theirs = timed(lambda: logits_and_gradient(usual, images, labels), repeats)
    apart = (ours[0] - theirs[0]).abs().max().item()
    share = ((ours[1] - theirs[1]).norm() / theirs[1].norm()).item()
    agree = apart <= _LOGIT_TOLERANCE and share <= _GRADIENT_TOLERANCE
    answers = f"logits at most {apart:.0e} apart, gradients by {share:.0e} of their length"
    return Race(our_time, their_time, agree, answers)
