"""A detector written as a plain class, which needs to know nothing of our own contract.

Class(model, **settings)        the model offers `stages`, `embed` and `head`
score(inputs)                   one number for each image of a batch
fit(batches)                    optional: training inputs with their labels
tune(positives, negatives)      optional: two sets of batches of validation inputs
state_dict(), load_state_dict() what those two have learned, as named tensors
reads                           what its inputs are: one of `_READINGS`
learns_from                     optional: what they are in `fit`, where that differs
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import chain
from typing import Any, Self

import torch
from torch import Tensor

from oodrepro.compute.runtime import joined, kept_random_state
from oodrepro.core.addresses import failure, load_address
from oodrepro.core.errors import UserError, unknown
from oodrepro.detectors.base import Detector, as_scores
from oodrepro.detectors.library import as_plain, is_of_library
from oodrepro.detectors.probe import Probe, shown_batches
from oodrepro.measurements import Scores
from oodrepro.methods.library import ADDRESS, FITTED_ON_VALIDATION, PACKAGE
from oodrepro.training.objective import Examples

# All but the images come from the pass through the model that every detector shares.
_READINGS = ("images", "hidden", "stage_means")
# This many scores are worked out again beside other images. Rounding may move each by this share
# of the scores' range, and may tip one image into another class.
_RESCORED, _ROUNDING = 12, 0.005


@dataclass
class _Batches:
    """Like a `DataLoader`, it can be passed over more than once."""

    start: Callable[[], Iterable[Any]]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.start())


def _count(inputs: Tensor | list[Tensor]) -> int:
    return len(inputs[0] if isinstance(inputs, list) else inputs)


class OwnDetector(Detector):
    """Runs a plain class.

    Args:
        probe: The classifier under test.
        code: Where the class is, as `file.py:Class` or `module:Class`.
        source: Changes with that code, which makes the measurements stale.
        settings: The keywords of its constructor.
    """

    def __init__(self, probe: Probe, code: str, source: str, settings: dict[str, Any]) -> None:
        self.probe, self.name, self.settings = probe, code, settings
        self._tuned_on: Tensor | None = None
        self._is_unchecked = False
        # Names its scores in the store, until it learns something else.
        self._key = object()

    @cached_property
    def own(self) -> Any:
        plain = load_plain(self.name)
        return self._guarded("__init__", lambda: plain(self.probe.model, **self.settings))

    def _guarded(self, step: str, call: Callable[[], Any]) -> Any:
        try:
            return call()
        except Exception as error:
            raise self._failure(step, error) from error

    def _failure(self, step: str, error: Exception) -> UserError:
        found = failure(f"{self.name} failed in {step}", error)
        if lists := [name for name, value in self.settings.items() if isinstance(value, list)]:
            hint = f"To search the values of {lists[0]}, name a set in tune_on or --tune-on."
            return UserError(f"{found} {hint}")
        return found

    def _call(self, step: str, *arguments: Any) -> Any:
        own = self.own
        return self._guarded(step, lambda: getattr(own, step)(*arguments))

    def _each(
        self, use: Callable[..., Any], images: Tensor, *others: Tensor, reads: str = ""
    ) -> Iterator[Any]:
        """`use` gets copies, so that a detector which writes to them harms no other."""
        reads, sources = reads or getattr(self.own, "reads", "images"), [images]
        if reads not in _READINGS:
            raise UserError(f"{self.name}: {unknown('value of `reads`', str(reads), _READINGS)}")
        if reads != "images":
            features = self.probe.tensors(images).stage_means
            sources = features[-1:] if reads == "hidden" else features

        def of_batch(*batch: Tensor) -> Any:
            copies = [tensor.clone() for tensor in batch]
            inputs = copies[: len(sources)] if reads == "stage_means" else copies[0]
            return use(inputs, *copies[len(sources) :])

        return shown_batches(f"Running {self.name}", of_batch, self.probe.device, *sources, *others)

    def _inputs(self, *tensors: Tensor, reads: str = "") -> Iterator[tuple[Any, ...]]:
        return self._each(lambda *inputs: inputs, *tensors, reads=reads)

    def _unlabelled(self, sets: Sequence[Tensor]) -> _Batches:
        return _Batches(lambda: (inputs for (inputs,) in chain(*map(self._inputs, sets))))

    def fit(self, train: Examples, held_out: Examples) -> Self:
        examples = held_out if self.name in FITTED_ON_VALIDATION else train
        if hasattr(self.own, "fit"):
            reads = getattr(self.own, "learns_from", "")
            self._call("fit", _Batches(lambda: self._inputs(*examples, reads=reads)))
        self._key, self._tuned_on, self._is_unchecked = object(), None, True
        return self

    def tune(self, positives: Sequence[Tensor], negatives: Tensor) -> Self:
        if hasattr(self.own, "tune") and negatives is not self._tuned_on:
            self._call("tune", self._unlabelled(positives), self._unlabelled([negatives]))
            self._key, self._tuned_on, self._is_unchecked = object(), negatives, True
        return self

    def _has_state(self) -> bool:
        require_savable(self.own, self.name)
        return hasattr(self.own, "state_dict")

    def state(self) -> dict[str, Tensor]:
        given = self._call("state_dict") if self._has_state() else {}
        if not isinstance(given, Mapping) or not all(
            isinstance(name, str) and isinstance(value, Tensor) for name, value in given.items()
        ):
            raise UserError(f"state_dict of {self.name} must return a dictionary of tensors.")
        return {name: tensor.detach().cpu().contiguous() for name, tensor in given.items()}

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        if self._has_state():
            self._call("load_state_dict", {n: t.to(self.probe.device) for n, t in state.items()})
        self._key = object()
        return self

    def _score(self, inputs: Any) -> Tensor:
        own, count = self.own, _count(inputs)
        scores: Tensor = self._guarded("score", lambda: torch.as_tensor(own.score(inputs)))
        if scores.shape != (count,) or not scores.isfinite().all():
            raise UserError(f"{self.name} must return one finite score for each image.")
        return scores.detach().cpu()

    @torch.no_grad()
    def score(self, images: Tensor) -> Scores:
        batches = partial(self._each, self._score, images)
        scores = self.probe.store.get(images, self._key, lambda: as_scores(joined(batches())))
        if self._is_unchecked and len(images) > _RESCORED:
            with kept_random_state(self.probe.device):
                self._refuse_batch_dependence(images, scores)
            self._is_unchecked = False
        return scores

    def _refuse_batch_dependence(self, images: Tensor, found: Scores) -> None:
        """Scores the first images in their batch, and two by two."""

        def scores(rows: slice) -> Tensor:
            (inputs,) = next(self._inputs(images))
            part = [each[rows] for each in inputs] if isinstance(inputs, list) else inputs[rows]
            return self._score(part).double()

        def differs(whole: Tensor, again: Tensor) -> bool:
            starts = range(0, min(_RESCORED, len(whole) - 1), 2)
            pairs = torch.cat([whole[:0], *(scores(slice(start, start + 2)) for start in starts)])
            # One that draws random numbers differs from itself in the same batch too.
            slack = _ROUNDING * (whole.max() - whole.min()) + 3 * (whole - again).abs().max()
            return bool((~torch.isclose(pairs, whole[: len(pairs)], 1e-5, float(slack))).sum() > 1)

        (first,) = next(self._inputs(images))
        known = torch.tensor(found[: _count(first)])
        # The scores at hand clear most detectors, which then need not run the batch twice more.
        if differs(known, known) and differs(scores(slice(None)), scores(slice(None))):
            raise UserError(
                f"{self.name} gives an image another score when other images share its batch, "
                "so it cannot be ranked. Take statistics in fit, and none in score."
            )


def load_plain(address: str) -> Any:
    """A user's class, or one of pytorch-ood's in that form."""
    if address.startswith(ADDRESS) and not find_spec(PACKAGE):
        raise UserError(f"{address} needs its library. Run: pip install 'oodrepro[pytorch-ood]'")
    found = load_address(address)
    return as_plain(found) if is_of_library(found) else found


def require_savable(plain: object, name: str) -> None:
    """Of a plain class, or an instance of one."""
    learns = any(hasattr(plain, step) for step in ("fit", "tune", "state_dict"))
    if learns and not (hasattr(plain, "state_dict") and hasattr(plain, "load_state_dict")):
        raise UserError(
            f"{name} cannot be saved, since it does not say what it has learned. "
            "Give it state_dict and load_state_dict."
        )
