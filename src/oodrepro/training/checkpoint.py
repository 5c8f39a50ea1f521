"""The state of an unfinished training run."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter

import torch
from torch import nn

from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.core.storage import DamagedFileError

logger = logging.getLogger(__name__)


@dataclass
class Checkpoint:
    """A side file that is resumed only under the same `key`: the same settings and data."""

    path: Path
    key: str
    # Moved back on resuming, by the time that the finished epochs took.
    _started: float = field(default_factory=perf_counter, init=False)

    def seconds(self) -> float:
        return perf_counter() - self._started

    def save(self, model: nn.Module, optimiser: torch.optim.Optimizer, losses: list[float]) -> None:
        tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
        for name, parameter in model.named_parameters():
            for slot, value in optimiser.state[parameter].items():
                tensors[f"{slot}/{name}"] = value
        header = {"key": self.key, "losses": losses, "seconds": self.seconds()}
        save_tensors(self.path, "checkpoint", header, tensors)

    def restore(self, model: nn.Module, optimiser: torch.optim.Optimizer) -> list[float]:
        """Load the last finished epoch, if there is one, and return each epoch's loss so far."""
        if not self.path.exists():
            return []
        try:
            header, tensors = load_tensors(self.path, "checkpoint")
        except DamagedFileError:
            logger.warning("%s is damaged; training starts again", self.path)
            return []
        if header["key"] != self.key:
            return []
        model.load_state_dict({name: tensors.pop(f"model/{name}") for name in model.state_dict()})
        for address, value in tensors.items():
            slot, name = address.split("/")
            parameter = model.get_parameter(name)
            # Fused optimisers walk raw memory, so their state needs the parameter's layout.
            like = parameter if slot != "step" else value.to(parameter.device)
            optimiser.state[parameter][slot] = torch.empty_like(like).copy_(value)
        self._started -= header.get("seconds", 0)
        losses: list[float] = header["losses"]
        logger.info("resuming after epoch %d", len(losses))
        return losses
