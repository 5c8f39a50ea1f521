"""The device, the precision, and images as tensors."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.compute.cuda_support import card_fault
from oodrepro.core.errors import UserError, is_gpu_full, unknown
from oodrepro.core.gpus import claim_gpu
from oodrepro.core.provenance import Environment

logger = logging.getLogger(__name__)

T = TypeVar("T")
HOST = torch.device("cpu")

# Past this many pixels, a batch holds fewer images.
_LARGE_IMAGE = 96 * 96
_DEVICES = ("auto", "cpu", "cuda")
_LIBRARIES = ("oodrepro", "torch", "torchattacks", "numpy", "scikit-learn")


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


def choose_device(
    name: str = "auto", *, every_card: bool = False, warns: bool = True
) -> torch.device:
    """A card that torch cannot use is an error under `cuda`, and a warning under `auto`."""
    if name not in _DEVICES:
        raise UserError(unknown("device", name, _DEVICES))
    if name == "cpu":
        return torch.device("cpu")
    fault = card_fault(every=every_card)
    if not fault and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        cause = fault or "This run is meant for a GPU, but torch finds no GPU."
        raise UserError(f"{cause}\nTo run on the CPU, far more slowly, set device=cpu.")
    if fault and warns:
        _warn_once(f"Running on the CPU. {fault}")
    return torch.device("cpu")


def make_repeatable(device: torch.device) -> None:
    """Keep this process to GPU kernels that give the same numbers every time. A CPU's all do."""
    if device.type == "cuda":
        # TensorFloat-32 would decide whether an image on the boundary is misclassified.
        torch.backends.cudnn.allow_tf32 = False
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


@contextmanager
def started(name: str, threads: int, seats: Path) -> Iterator[torch.device]:
    """Set this process up for one job. Jobs that share `seats` spread over the GPUs."""
    torch.set_num_threads(threads)
    # The rule `check` has warned of a card that torch cannot use.
    device = choose_device(name, every_card=True, warns=False)
    make_repeatable(device)
    if device.type != "cuda" or (gpus := torch.cuda.device_count()) == 1:
        yield device
        return
    index, seat = claim_gpu(seats, gpus)
    torch.cuda.set_device(index)
    try:
        yield device
    finally:
        seat.release()


def seed_on(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` would also reseed every GPU that we do not use."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def kept_random_state(device: torch.device) -> AbstractContextManager[None]:
    """Seeding inside it leaves a caller's random numbers alone."""
    return torch.random.fork_rng(devices=[device] if device.type == "cuda" else [])


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is slower than float32, so only the hardware's own counts."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def environment(device: torch.device, *, bfloat16: bool = False) -> Environment:
    on_gpu = device.type == "cuda"
    processor = f"cpu ({torch.backends.cpu.get_cpu_capability()})"
    return Environment(
        device=torch.cuda.get_device_name(device) if on_gpu else processor,
        precision="bfloat16" if bfloat16 else "float32",
        threads=torch.get_num_threads(),
        versions={library: version(library) for library in _LIBRARIES},
    )


def as_tensor(images: NDArray[np.uint8]) -> Tensor:
    """N x H x W x 3 bytes as an N x 3 x H x W tensor of bytes, channels-last and not copied."""
    return torch.from_numpy(images).permute(0, 3, 1, 2)


def as_input(batch: Tensor) -> Tensor:
    """What a network reads: bytes become floats in [0, 1], and images are channels-last."""
    if batch.dtype == torch.uint8:
        batch = batch.float().div_(255)
    return batch.contiguous(memory_format=torch.channels_last) if batch.ndim == 4 else batch


def round_to_8_bits(images: Tensor) -> Tensor:
    return (images.clamp(0, 1) * 255).round() / 255


def batch_size(device: torch.device, images: Tensor | None = None) -> int:
    """Images per pass. A CPU is fastest within its cache; DenseNet's gradient takes 35 MB each."""
    size = 256 if device.type == "cuda" else 100
    pixels = math.prod(images.shape[2:]) if images is not None else 0
    return max(1, size * _LARGE_IMAGE // max(pixels, _LARGE_IMAGE))


def each_batch(
    function: Callable[..., T],
    device: torch.device,
    images: Tensor,
    *others: Tensor,
    size: int | None = None,
    divisible: bool = True,
) -> Iterator[T]:
    """`function` of each batch. Batches are halved until the device has room for one.

    They are not `divisible` if an image's result depends on the others beside it.
    """
    size, done = size or batch_size(device, images), 0
    while size := min(size, len(images) - done):
        part = (tensor[done : done + size].to(device) for tensor in (images, *others))
        try:
            result = function(as_input(next(part)), *part)
        except (RuntimeError, UserError) as error:
            if not (divisible and size > 1 and is_gpu_full(error)):
                raise
            size //= 2
            _warn_once("The GPU is short of memory, so it takes smaller batches.")
        else:
            done += size
            yield result


def joined(parts: Iterable[Tensor]) -> Tensor:
    """As `torch.cat`, but merging as the parts come.

    Each small result that stays alive can keep the allocator from reusing a whole batch's memory.
    """
    runs: list[Tensor] = []
    for part in parts:
        runs.append(part)
        while len(runs) > 1 and len(runs[-2]) <= len(runs[-1]):
            runs[-2:] = [torch.cat(runs[-2:])]
    return torch.cat(runs)


def map_batches(
    function: Callable[..., Tensor],
    device: torch.device,
    images: Tensor,
    *others: Tensor,
    size: int | None = None,
    divisible: bool = True,
) -> Tensor:
    """Apply `function` batch by batch, without gradients, and join the results on the host."""
    with torch.no_grad():
        each = each_batch(function, device, images, *others, size=size, divisible=divisible)
        return joined(result.cpu() for result in each)
