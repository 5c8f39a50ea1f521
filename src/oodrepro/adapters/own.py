"""A user's classifier: floats in [0, 1] as N x 3 x H x W go in, and N x classes come out.

Inside, it may use TorchScript, autocast, half precision, weight or spectral norm, or pruning. It
may return a tuple or a dictionary. An image's answer must not depend on chance or on its batch.
"""

import inspect
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_exporting
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass

from oodrepro.adapters.copies import frozen_copy
from oodrepro.adapters.hub.load import load_hub_network
from oodrepro.adapters.hub.network import HubNetwork
from oodrepro.adapters.logits import class_scores, place_of_logits
from oodrepro.adapters.model_files import load_model_file
from oodrepro.compute.runtime import as_input
from oodrepro.core.addresses import failure, hub_address, load_address, source_file
from oodrepro.core.errors import UserError
from oodrepro.core.storage import fingerprint
from oodrepro.data.pixels import Shape
from oodrepro.networks.model import test_cards

ModelSource = str | os.PathLike[str] | Callable[[Tensor], Any]


def _built(address: str) -> Any:
    """A module, a function that returns one, or a function of the images."""
    found = load_address(address)
    if not callable(found):
        raise UserError(f"{address} is not a function. Name one that returns the model.")
    if isinstance(found, nn.Module | torch.jit.ScriptFunction):
        return found
    parameters = inspect.signature(found).parameters.values()
    needs_input = any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
    if needs_input:
        return found
    try:
        return found()
    except Exception as error:
        raise failure(f"{address} failed. It must return the model", error) from error


class OwnFunction:
    """From images to outputs, whatever its source. It moves to the device of the images."""

    def __init__(self, source: ModelSource) -> None:
        self._loaded: Any
        if not isinstance(source, str | os.PathLike):
            if not callable(source) or isinstance(source, ExportedProgram):
                raise UserError(
                    f"The model is a {type(source).__name__}. "
                    "Give a module, a function of the images, or the name of a file."
                )
            self.name, self._loaded = f"{type(source).__name__} in memory", source
        elif hub := hub_address(os.fspath(source)):
            self.name, self._loaded = str(hub), load_hub_network(hub)
        else:
            self.name = os.fspath(source)
            is_file = source_file(self.name) == Path(source)
            self._loaded = load_model_file(Path(source)) if is_file else _built(self.name)
        self._widened, self._dtype, self._place = False, torch.float32, 0
        # How many classes the user has, which tells the logits from other tensors beside them.
        self.classes: int | None = None
        # The image shape and the batch sizes that an exported graph is limited to.
        self.shape: Shape | None = None
        self._fewest, self._most = 1, 2**31
        if isinstance(self._loaded, ExportedProgram):
            self._read_limits(self._loaded)
        self.declares_stages = isinstance(self._loaded, HubNetwork)
        self.is_multi_label = isinstance(self._loaded, HubNetwork) and self._loaded.is_multi_label
        self.output_names: Sequence[Sequence[str]] = ()
        if isinstance(self._loaded, HubNetwork):
            self.shape, self.output_names = self._loaded.shape, self._loaded.output_names
        self._move(torch.device("cpu"))

    def _move(self, device: torch.device) -> None:
        loaded = self._loaded
        if isinstance(loaded, ExportedProgram):
            loaded = move_to_device_pass(loaded, device).module().requires_grad_(False)
        elif isinstance(loaded, nn.Module):
            try:
                loaded = frozen_copy(loaded, device)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:
                what = f"{self.name} cannot be copied to the {device}. Export it with torch.export"
                raise failure(what, error) from error
            loaded = loaded.float() if self._widened else loaded
        self._device, self._layout = device, torch.contiguous_format
        self._function: Callable[[Tensor], Any] = loaded

    def _read_limits(self, program: ExportedProgram) -> None:
        names = program.graph_signature.user_inputs
        inputs = [node.meta["val"] for node in program.graph.nodes if node.name in names]
        if len(inputs) != 1 or inputs[0].ndim != 4:
            raise UserError(f"{self.name} must take one tensor, N x 3 x H x W. Export it so.")
        batch, _, height, width = inputs[0].shape
        self._dtype = inputs[0].dtype
        if isinstance(height, int) and isinstance(width, int):
            self.shape = Shape(height, width)
        if isinstance(batch, int):
            self._fewest = self._most = batch
        elif bounds := program.range_constraints.get(batch.node.expr):
            self._fewest, self._most = int(bounds.lower), int(min(bounds.upper, self._most))

    def state(self) -> dict[str, Any]:
        """A plain function shows none."""
        return self._function.state_dict() if isinstance(self._function, nn.Module) else {}

    def fingerprint(self) -> str:
        tensors = (value for value in self.state().values() if isinstance(value, Tensor))
        plain = (tensor.dequantize() if tensor.is_quantized else tensor for tensor in tensors)
        return fingerprint(*(tensor.float().cpu().numpy() for tensor in plain))

    def in_batches(self, run: Callable[[Tensor], list[Tensor]], images: Tensor) -> list[Tensor]:
        """Join what `run` returns for batches of a size that the model takes."""
        if images.device != self._device:
            self._move(images.device)
        rows = []
        for batch in images.split(self._most):
            padding = batch[:1].detach().expand(max(0, self._fewest - len(batch)), -1, -1, -1)
            results = run(torch.cat([batch, padding]).contiguous(memory_format=self._layout))
            rows.append([result[: len(batch)] for result in results])
        return rows[0] if len(rows) == 1 else [torch.cat(c) for c in zip(*rows, strict=True)]

    def run(self, batch: Tensor) -> Tensor:
        try:
            # A copy, since a model may normalise its input in place.
            output = self._function(batch.to(self._dtype, copy=True))
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            shape = " x ".join(map(str, batch.shape))
            what = f"{self.name} fails on images of {shape}. Check its size, channels and device"
            raise failure(what, error) from error
        found = class_scores(output, batch, self.name)
        # An exporter shows no values.
        if is_exporting():
            return found[self._place]
        self._place = place_of_logits(found, self.classes, self.name)
        scores = found[self._place]
        if (broken := scores.isnan().any(1)).any():
            channels = batch[broken].flatten(2)
            if (channels.amin(2) == channels.amax(2)).any(1).all():
                raise UserError(
                    f"{self.name} returns NaN for a flat image. If it divides by an image's "
                    "deviation, add a small number to that."
                )
            raise UserError(f"{self.name} returns NaN. Check its weights.")
        return scores

    def __call__(self, images: Tensor) -> Tensor:
        return self.in_batches(lambda batch: [self.run(batch)], images)[0]

    @torch.no_grad()
    def try_shortcuts(self, sample: Tensor) -> None:
        """Keep each faster way of calling it that gives the same answer."""
        expected = self(sample)

        def agrees(batch: Tensor) -> bool:
            with suppress(UserError):
                return torch.allclose(self.run(batch), expected[: len(batch)], 1e-4, 1e-4)
            return False

        # torch.export says that a batch starts at two images, though most graphs take one.
        if self._fewest == 2 < self._most and agrees(sample[:1]):
            self._fewest = 1
        # A CPU convolves and pools faster so, but a model that calls `view` may fail.
        if self._fewest == 1 < self._most:
            self.arrange(torch.channels_last)
            if not agrees(as_input(sample)):
                self.arrange(torch.contiguous_format)

    def arrange(self, layout: torch.memory_format) -> None:
        self._layout = layout
        for weight in self._function.parameters() if isinstance(self._function, nn.Module) else ():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=layout)

    def _other_precisions(self) -> list[tuple[bool, torch.dtype]]:
        """Whether to widen the weights, and the images' type. Float32 keeps gradients exact."""
        if isinstance(self._loaded, ExportedProgram):
            return []
        kinds = [torch.float16, torch.bfloat16, torch.float64]
        if not isinstance(self._loaded, nn.Module):
            return [(False, kind) for kind in kinds]
        held = {tensor.dtype for tensor in self._loaded.parameters()}
        own = [(False, kind) for kind in kinds if kind in held]
        return [(True, torch.float32), *own] if own else []

    @torch.no_grad()
    def outputs(self, shape: Shape) -> int:
        """How many. This first pass also finds a precision that the model runs in."""
        cards = test_cards(shape)[:2]
        try:
            return self(cards).shape[1]
        except UserError:
            for precision in self._other_precisions():
                self._widened, self._dtype = precision
                self._move(cards.device)
                with suppress(UserError):
                    return self(cards).shape[1]
            raise
