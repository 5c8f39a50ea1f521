"""One pass of another's model, watched operation by operation.

Unlike hooks, this also sees inside an exported graph, a plain function or TorchScript.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

_NO_FEATURES = {"detach", "alias", "get", "empty_like", "zeros_like", "ones_like"}
_SQUASHES = {"softmax", "log_softmax", "sigmoid"}
# Class and register tokens, which stand for no patch.
_MOST_EXTRA_TOKENS = 8


class Affine(NamedTuple):
    """result = hidden @ weight.T + bias, once `hidden` and `result` have one row per image."""

    hidden: Tensor
    weight: Tensor
    bias: Tensor | float
    result: Tensor


def _tensors(values: Sequence[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors(value)


class Tap:
    """What a pass has shown. It stops at the affine layer numbered `head`, if that is known."""

    def __init__(
        self, images: int, outputs: int, head: int | None = None, tokens: Collection[int] = ()
    ) -> None:
        self._images, self._outputs, self._head, self._tokens = images, outputs, head, tokens
        # Weights can have a map's shape, but descend from no convolution's result.
        self._features: Any = WeakIdKeyDictionary()
        # The last map of each height and width.
        self._maps: dict[tuple[int, ...], Tensor] = {}
        # The first convolution's result, and what each normalisation or activation made of it.
        self._stem: list[Tensor] = []
        self._convolutions = 0
        self._convolved: Tensor | None = None
        # Tokens are folded after the pass: a view made within a kernel has no gradient.
        self._grids: list[tuple[Tensor, tuple[int, int]]] = []
        # How often a transformer has normalised its tokens.
        self.token_steps = 0
        # The layers that are as wide as the logits.
        self.affines: list[Affine] = []
        # What the last softmax or sigmoid was given.
        self.squashed: Tensor | None = None

    @property
    def maps(self) -> list[Tensor]:
        grids = (x[:, -h * w :].mT.unflatten(2, (h, w)) for x, (h, w) in self._grids)
        maps = [*self._maps.values(), *grids]
        if self._stem and all(self._stem[-1] is not other for other in maps):
            return [self._stem[-1], *maps]
        return maps

    def see(self, operation: object, arguments: Sequence[Any], result: Any) -> None:
        if isinstance(result, list | tuple) and result:
            if any(tensor in self._features for tensor in _tensors(arguments)):
                for part in _tensors(result):
                    self._features[part] = True
            result = result[0]
        if not isinstance(result, Tensor) or not result.is_floating_point():
            return
        name = getattr(operation, "__name__", "").partition(".")[0]
        if result.numel() in (self._images, self._images * self._outputs):
            self._see_scores(name.removeprefix("_"), arguments, result)
        past_head = self._head is not None and len(self.affines) > self._head
        if not past_head and name.strip("_") not in _NO_FEATURES:
            self._see_features(name, list(_tensors(arguments)), result)

    def _see_scores(self, name: str, arguments: Sequence[Any], result: Tensor) -> None:
        padded: list[Any] = [*arguments, None, None]
        first, second, third = padded[:3]
        if name in _SQUASHES:
            self.squashed = first
        elif result.shape[:1] != (self._images,):
            return
        elif name == "addmm":
            self.affines.append(Affine(second, third.T, first, result))
        elif name in ("mm", "matmul") and first.ndim == second.ndim == 2:
            self.affines.append(Affine(first, second.T, 0.0, result))
        elif name in ("linear", "conv2d", "convolution") and second.ndim > 1:
            if first.numel() == self._images * second[0].numel():
                bias = 0.0 if third is None else third
                self.affines.append(Affine(first, second.flatten(1), bias, result))
        elif self.affines and second is not None:
            self._fold(name.strip("_"), first, second, result)

    def _fold(self, name: str, first: Any, second: Any, result: Tensor) -> None:
        """A temperature, or a bias that is added apart, belongs to the layer before it."""
        last = self.affines[-1]
        other = second if first is last.result else first if second is last.result else None
        if not isinstance(other, Tensor | float | int) or torch.as_tensor(other).ndim > 1:
            return
        if name == "add":
            self.affines[-1] = last._replace(bias=last.bias + other, result=result)
        elif name in ("mul", "div", "truediv") and torch.as_tensor(other).numel() == 1:
            scale = other if name == "mul" else 1 / other if first is last.result else 1
            self.affines[-1] = Affine(last.hidden, last.weight * scale, last.bias * scale, result)

    def _see_features(self, name: str, inputs: list[Tensor], result: Tensor) -> None:
        convolves = "conv" in name and result.ndim == 4
        if not convolves and not any(tensor in self._features for tensor in inputs):
            return
        self._features[result] = True
        if result.shape[:1] != (self._images,):
            return
        if name.endswith("layer_norm") and result.ndim == 3:
            self._see_tokens(inputs[0])
        if result.ndim != 4:
            return
        size, source = tuple(result.shape[2:]), inputs[0]
        convolves = convolves and size != (1, 1)
        self._follow_stem(convolves, inputs, result)
        if convolves or size in self._maps:
            # In the order in which they end, since a strided shortcut may begin a size early.
            self._maps.pop(size, None)
            self._maps[size] = result
        elif name == "avg_pool2d" and source is self._convolved and size != (1, 1):
            # DenseNet's transition, a convolution and an average, is one strided layer.
            self._maps[tuple(source.shape[2:])] = result
        if convolves:
            self._convolved = result

    def _follow_stem(self, convolves: bool, inputs: list[Tensor], result: Tensor) -> None:
        """The stem ends at the second convolution, or sooner if a shortcut leaves it sooner."""
        read = [i for i, step in enumerate(self._stem) if any(step is x for x in inputs)]
        if convolves and self._stem and not any(x in self._features for x in inputs):
            # Another pass over the images begins. As with the maps, the last one counts.
            self._stem, self._convolutions = [], 0
        self._convolutions += convolves
        if self._convolutions > 1:
            self._stem = self._stem[: read[-1] + 1] if read else self._stem
        elif convolves or (read and result.shape == self._stem[0].shape):
            self._stem.append(result)

    def _see_tokens(self, tokens: Tensor) -> None:
        if self._convolved is None:
            return
        height, width = self._convolved.shape[2:]
        if 0 <= tokens.shape[1] - height * width <= _MOST_EXTRA_TOKENS:
            if self.token_steps in self._tokens:
                self._grids.append((tokens, (height, width)))
            self.token_steps += 1


class _Functions(TorchFunctionMode):
    def __init__(self, tap: Tap) -> None:
        self.tap = tap

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        # An operation in a form that we do not know must not fail the model.
        with suppress(AttributeError, IndexError, RuntimeError, TypeError):
            self.tap.see(func, [*args, *(kwargs or {}).values()], result)
        return result


class _Kernels(TorchDispatchMode):
    def __init__(self, tap: Tap) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.tap = tap

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Or else torch imports its compiler, which takes seconds."""
        return False

    __torch_dispatch__ = _Functions.__torch_function__


@contextmanager
def watched(tap: Tap, *, deeply: bool) -> Iterator[None]:
    """TorchScript calls no Python function. It shows only `deeply`, in its unfused kernels."""
    with torch.jit.optimized_execution(False), (_Kernels if deeply else _Functions)(tap):  # type: ignore[attr-defined]
        yield
