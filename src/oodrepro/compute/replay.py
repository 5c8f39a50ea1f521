"""A training pass as one CUDA graph, since launching its kernels takes longer than running them."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor


class Replayed:
    """`backpropagate`, which is run once, recorded, and from then on replayed.

    Every batch must have the first one's shape, and each result is overwritten by the next.
    """

    def __init__(self, backpropagate: Callable[..., Tensor], parameters: Iterable[Tensor]) -> None:
        self._backpropagate, self._parameters = backpropagate, list(parameters)
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []
        self._loss: Tensor | None = None

    def __call__(self, *batch: Tensor) -> Tensor:
        if not self._inputs:
            return self._first(batch)
        if self._loss is None:
            with torch.cuda.graph(self._graph, None, self._stream, "thread_local"):
                self._loss = self._backpropagate(*self._inputs)
            self._gradients = [parameter.grad for parameter in self._parameters]
        for recorded, new in zip(self._inputs, batch, strict=True):
            recorded.copy_(new)
        self._graph.replay()
        # The graph always writes to these, even if `zero_grad` has taken them off since.
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient
        return self._loss

    def _first(self, batch: Iterable[Tensor]) -> Tensor:
        """Libraries set themselves up for a stream on first use, which cannot be recorded."""
        self._inputs = [tensor.clone() for tensor in batch]
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._backpropagate(*self._inputs)
        torch.cuda.current_stream().wait_stream(self._stream)
        return loss
