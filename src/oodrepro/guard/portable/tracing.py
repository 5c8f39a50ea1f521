"""From a module to an ONNX graph that ONNX Runtime computes as torch does."""

import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import onnx
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from oodrepro.core.addresses import failure

_OPSET, _ANY = 20, 2**31
# Below this, log(1 + x) is x to double precision, and 1 + x has lost most of x.
_TINY = 1e-8


def _log_sigmoid(values: Tensor) -> Tensor:
    """The exporter's own is log(sigmoid(x)), which is 0 from x = 37 on."""
    tail = (-values.abs()).exp()
    return values.clamp(max=0) - tail.where(tail < _TINY, (1 + tail).log())


def _softplus(values: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    return -_log_sigmoid(-beta * values) / beta


def _searchsorted(ordered: Tensor, values: Tensor, *, right: bool = False) -> Tensor:
    return (ordered <= values[:, None] if right else ordered < values[:, None]).sum(1)


def _cdist(points: Tensor, others: Tensor, *_: object) -> Tensor:
    squares = points.square().sum(1, keepdim=True) + others.square().sum(1) - 2 * points @ others.T
    return squares.clamp(min=0).sqrt()


# Operations that ONNX lacks, or has only in single precision.
_SPELLED_OUT = {
    torch.ops.aten.log_sigmoid.default: _log_sigmoid,
    torch.ops.aten.softplus.default: _softplus,
    torch.ops.aten.searchsorted.Tensor: _searchsorted,
    torch.ops.aten.cdist.default: _cdist,
    torch.ops.aten._convolution.default: lambda *given: torch.ops.aten.convolution(*given[:9]),
}


@contextmanager
def quietly() -> Iterator[None]:
    """The libraries advise their own developers, at length."""
    before, handlers = logging.root.manager.disable, list(logging.root.handlers)
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
        logging.root.handlers[:] = handlers


@torch.no_grad()
def traced(
    module: nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]
) -> onnx.ModelProto:
    example = tuple(inputs.values())
    # What it works out once and keeps must be real before the exporter sees it.
    module.eval()(*example)
    try:
        with quietly():
            program = torch.export.export(module, example).run_decompositions(_SPELLED_OUT)
            # Its full optimiser takes a small constant, such as a variance's floor, for zero.
            made = torch.onnx.export(
                program,
                opset_version=_OPSET,
                optimize=False,
                verbose=False,
                input_names=list(inputs),
                output_names=outputs,
            )
            assert made
            optimizer.fold_constants(made.model, input_size_limit=_ANY, output_size_limit=_ANY)
            optimizer.remove_unused_nodes(made.model)
    except Exception as error:
        what = "torch cannot export the model or the encoder. Give one that torch.export takes"
        cause = error
        while isinstance(cause.__cause__, Exception):
            cause = cause.__cause__
        raise failure(what, cause) from error
    return made.model_proto
