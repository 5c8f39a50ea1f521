"""Why the installed torch cannot use this machine's card."""

import re
import warnings

import torch

from oodrepro.core.gpus import ask_cards


def _has_kernels(capability: int) -> bool:
    """Binary code serves the later cards of its generation, and PTX serves all later cards."""
    codes = re.findall(r"(sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))
    # A build for AMD's cards names none of these.
    return not codes or any(
        int(code) <= capability and (kind == "compute" or int(code) // 10 == capability // 10)
        for kind, code in codes
    )


def card_fault(*, every: bool) -> str | None:
    """None if torch can use the current card, or `every` visible one, or if there is none."""
    # Our one message takes the place of torch's warnings.
    with warnings.catch_warnings(action="ignore"):
        cards = list(range(torch.cuda.device_count() if torch.cuda.is_available() else 0))
        cards = [torch.cuda.current_device()] if cards and not every else cards
        found = [
            10 * major + minor for major, minor in map(torch.cuda.get_device_capability, cards)
        ]
    if cards:
        each = map(torch.cuda.get_device_name, cards)
        names = [name for name, card in zip(each, found, strict=True) if not _has_kernels(card)]
    else:
        names = ask_cards("name")
    if not names:
        return None
    built = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU alone"
    return (
        f"The installed torch, built for {built}, cannot use the {names[0]}. Update the NVIDIA "
        "driver, or install the build for this card from https://pytorch.org/get-started/locally/"
    )
