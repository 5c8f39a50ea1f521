"""A classifier as detectors see it: each image passes through it once, for all of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from typing import TypeVar

import torch
from torch import Tensor

from oodrepro.compute.runtime import HOST, as_input, batch_size, each_batch
from oodrepro.core.progress import progress_anywhere
from oodrepro.detectors.store import Columns, Store
from oodrepro.networks.backbone import pool
from oodrepro.networks.model import Model
from oodrepro.training.objective import Examples

T = TypeVar("T")
# From the stages of a batch to a row of numbers for each image.
Reader = Callable[[Iterable[Tensor]], Tensor]


def one_pass(model: Model, readers: Mapping[str, Reader], batch: Tensor) -> Columns:
    """Each stage's mean under its number, the logits, and what each reader finds."""
    stages = list(model.stages(batch))
    means = list(map(pool, stages))
    found = {str(index): mean for index, mean in enumerate(means)}
    found["logits"] = model.head(means[-1])
    found |= {name: reader(stages).float() for name, reader in readers.items()}
    return {name: column.cpu() for name, column in found.items()}


def shown_batches(
    label: str, function: Callable[..., T], device: torch.device, images: Tensor, *others: Tensor
) -> Iterator[T]:
    """`each_batch`, with its progress."""
    total = -(-len(images) // batch_size(device, images))
    results = each_batch(function, device, images, *others)
    return progress_anywhere(results, f"{label} on {len(images):,} images", total)


class Probe:
    """A classifier, with the store that all its detectors share.

    Args:
        model: The classifier, unless the detector reads none of its insides.
        readers: What else to take from the stages in each image's pass, by name.
        store: By default, one that keeps nothing on disk.
        answer: Gives the labels or the captions, in place of a `model`.
    """

    def __init__(
        self,
        model: Model | None = None,
        readers: Mapping[str, Reader] | None = None,
        store: Store | None = None,
        *,
        answer: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self._model, self._answer = model, answer
        self.readers, self.store = readers or {}, store or Store()
        self.has_model = model is not None
        self.classes = 0 if model is None else model.classes

    @property
    def model(self) -> Model:
        if self._model is None:
            raise TypeError("This detector reads a model's layers, and has only its outputs.")
        return self._model

    @property
    def device(self) -> torch.device:
        return self.model.device

    def tensors(self, images: Tensor) -> "Tensors":
        """Of a set of any size, from the store."""

        def in_memory() -> Columns:
            found = self._columns(images)
            # Few detectors read the earlier stages, which stay in their files.
            hidden = max((name for name in found if name.isdigit()), key=int)
            return {**found, hidden: found[hidden].cpu(), "logits": found["logits"].cpu()}

        return Tensors(self, images, self.store.get(images, "in memory", in_memory))

    def shared(self, images: Tensor, *names: str) -> Columns:
        """Those of these columns that the model's pass holds."""
        held = (*self.readers, "logits") if self.has_model else ()
        return {name: self._columns(images)[name] for name in names if name in held}

    def _columns(self, images: Tensor) -> Columns:
        of_batch = torch.no_grad()(partial(one_pass, self.model, self.readers))
        run = partial(shown_batches, "Running the model", of_batch, self.device)
        return self.store.columns(images, "+".join(["pass", *self.readers]), run)

    def predict(self, images: Tensor) -> Tensor:
        return self._answer(images) if self._answer else self.tensors(images).labels

    def answers_to(self, examples: Examples) -> Tensor:
        """Its predictions. Where there is no classifier yet, the true labels stand in."""
        return self.predict(examples.images) if self.has_model or self._answer else examples.targets

    def is_correct(self, examples: Examples) -> Tensor:
        """A caption is never simply wrong, so there every image counts."""
        if examples.targets.ndim > 1:
            return torch.ones(len(examples.images), dtype=torch.bool)
        return self.predict(examples.images) == examples.targets

    @contextmanager
    def serving_only(self, readers: Mapping[str, Reader]) -> Iterator[None]:
        """As if it had no other detectors, and had stored nothing."""
        before, (self.readers, self.store) = (self.readers, self.store), (readers, Store())
        try:
            yield
        finally:
            self.readers, self.store = before


class Tensors:
    """The named tensors of some images, a row for each. All that a score may depend on.

    `logits`, `hidden`, `stage_means` and `labels` are on the host. Whatever is not `known` already
    is worked out on first use, in one batch and with its gradient. So one formula serves a stored
    set, an exported graph and an attack.
    """

    def __init__(self, probe: Probe, images: Tensor, known: Columns | None = None) -> None:
        self._probe, self._images, self._known = probe, images, dict(known or {})

    def get(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        if name not in self._known:
            self._known[name] = compute()
        return self._known[name]

    def under(self, labels: Tensor) -> "Tensors":
        return Tensors(self._probe, self._images, self._known | {"labels": labels})

    def images(self, device: torch.device) -> Tensor:
        """As floats in [0, 1]. Ask only within a batch, as `each` gives them."""
        return self.get("images", lambda: as_input(self._images.to(device)))

    def of_stages(self, name: str, reader: Reader) -> Tensor:
        """What the `reader` finds. It costs a pass, unless the probe has it among its readers."""
        probe = self._probe
        return self.get(name, lambda: reader(probe.model.stages(self.images(probe.device))))

    @cached_property
    def _pass(self) -> Columns:
        if "0" in self._known:
            return self._known
        return one_pass(self._probe.model, {}, self.images(self._probe.device))

    @property
    def logits(self) -> Tensor:
        return self.get("logits", lambda: self._pass["logits"]).cpu()

    @property
    def stage_means(self) -> list[Tensor]:
        """The spatial mean of each stage."""
        return [column for name, column in self._pass.items() if name.isdigit()]

    @property
    def hidden(self) -> Tensor:
        """The last hidden layer."""
        return self.stage_means[-1]

    @property
    def labels(self) -> Tensor:
        """Those to judge the images under. By default, the model's predictions."""
        return self.get("labels", lambda: self.logits.argmax(1))

    def each(
        self, function: Callable[["Tensors"], T], device: torch.device, size: int = 0
    ) -> Iterator[T]:
        """`function` of each batch, in batches that the `device` has room for."""

        @torch.no_grad()
        def of_batch(places: Tensor) -> T:
            rows = slice(int(places[0]), int(places[-1]) + 1)
            known = {name: column[rows] for name, column in self._known.items()}
            return function(Tensors(self._probe, self._images[rows], known))

        size = size or batch_size(device, self._images)
        return each_batch(of_batch, HOST, torch.arange(len(self._images)), size=size)
