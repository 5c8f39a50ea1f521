"""A classifier as detectors see it: each image passes through it once, for all of them."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from oodrepro.compute.runtime import batch_size, each_batch, map_batches
from oodrepro.compute.stored import StoredTensor, stored
from oodrepro.core.progress import progress_anywhere
from oodrepro.core.storage import DamagedFileError, fingerprint, load_arrays, save_arrays
from oodrepro.data.rows import RowFile
from oodrepro.detectors.summaries import log_odds
from oodrepro.networks.backbone import pool
from oodrepro.networks.model import Model
from oodrepro.training.objective import Examples

T = TypeVar("T")
# From the stages of a batch to a row of numbers for each image.
Reader = Callable[[list[Tensor]], Tensor]
# The logits, each stage's mean, and what each reader found under its name.
Columns = Mapping[str, Tensor]

# In a probe's memory: the clean images that stand beside a set of others, row by row.
ORIGINALS = "originals"

_MOST_SIGNS_KEPT = 10_000 * 3 * 32 * 32


class PerImages:
    """Remembers what was computed from a tensor of images, for as long as that tensor lives."""

    def __init__(self) -> None:
        self._results: Any = WeakIdKeyDictionary()

    def get(self, images: Tensor, key: Hashable, compute: Callable[[], T]) -> T:
        known: dict[Hashable, T] = self._results.setdefault(images, {})
        if key not in known:
            known[key] = compute()
        return known[key]


class Outputs(NamedTuple):
    logits: Tensor
    # The spatial mean of each stage; the last is the last hidden layer.
    features: list[Tensor]

    @classmethod
    def of(cls, columns: Columns) -> "Outputs":
        *earlier, hidden = (column for name, column in columns.items() if name.isdigit())
        # Few detectors read the earlier stages, which stay on disk.
        return cls(columns["logits"].cpu(), [*earlier, hidden.cpu()])


def one_pass(model: Model, readers: Mapping[str, Reader], batch: Tensor) -> Columns:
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


class _Passed:
    """What has been made of the images of one file, so far."""

    def __init__(self, images: int, run: Callable[[Tensor], Iterable[Columns]]) -> None:
        self._run = run
        self._columns: dict[str, RowFile] = defaultdict(RowFile)
        # Each image's row in the columns.
        self._rows = np.full(images, -1)

    def of(self, images: StoredTensor) -> Columns:
        new = np.flatnonzero(self._rows[images.places] < 0)
        places = images.places[new]
        for found in self._run(images[new]) if len(new) else ():
            for name, column in found.items():
                self._columns[name].append(column.numpy())
            count, end = len(column), len(self._columns[name])
            self._rows[places[:count]], places = np.arange(end - count, end), places[count:]
        rows = self._rows[images.places]
        return {name: StoredTensor(file, rows) for name, file in self._columns.items()}


class Predictor:
    """A model of which only the answers are known: labels, or captions."""

    # How many labels it can give, if that is known.
    classes = 0

    def __init__(self, answer: Callable[[Tensor], Tensor] | None = None) -> None:
        self._answer = answer
        # Detectors on one classifier share their work here.
        self.memory = PerImages()
        self._files: WeakKeyDictionary[RowFile, dict[str, _Passed]] = WeakKeyDictionary()

    @property
    def model(self) -> Model:
        raise TypeError("This detector reads a model's insides, and has only its answers.")

    @property
    def device(self) -> torch.device:
        return self.model.device

    def predict(self, images: Tensor) -> Tensor:
        assert self._answer, "the labels come with the images"
        return self._answer(images)

    def is_correct(self, examples: Examples) -> Tensor:
        """A caption is never simply wrong, so there every image counts."""
        if examples.targets.ndim > 1:
            return torch.ones(len(examples.images), dtype=torch.bool)
        return self.predict(examples.images) == examples.targets

    def shared(self, images: Tensor, name: str) -> Tensor | None:
        """What a detector's reader of this name found, if it rode along in the model's pass."""
        return None

    def remembered(self, images: Tensor, name: str, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """Something costly that depends on each image and on `name` alone."""
        return self._once(images, name, lambda new: [{"values": compute(new)}])["values"]

    def _once(
        self, images: Tensor, name: str, run: Callable[[Tensor], Iterable[Columns]]
    ) -> Columns:
        """Images in a file are run once, whichever sets they are part of."""

        def compute() -> Columns:
            if isinstance(images, StoredTensor):
                known = self._files.setdefault(images.file, {})
                if name not in known:
                    known[name] = _Passed(len(images.file), run)
                return known[name].of(images)
            parts = list(run(images))
            return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}

        return self._cached(images, name, compute)

    def _cached(self, images: Tensor, name: str, compute: Callable[[], Columns]) -> Columns:
        return self.memory.get(images, name, compute)


class Probe(Predictor):
    """With a `cache`, which must belong to these weights alone, a pass outlives the process."""

    def __init__(
        self, model: Model, readers: Mapping[str, Reader] | None = None, cache: Path | None = None
    ) -> None:
        super().__init__()
        self._model, self._cache, self.classes = model, cache, model.classes
        # They ride along in each new set's pass.
        self.readers = readers or {}

    @property
    def model(self) -> Model:
        return self._model

    def predict(self, images: Tensor) -> Tensor:
        return self.outputs(images).logits.argmax(1)

    def outputs(self, images: Tensor) -> Outputs:
        return self.memory.get(images, "outputs", lambda: Outputs.of(self._columns(images)))

    def shared(self, images: Tensor, name: str) -> Tensor | None:
        return self._columns(images).get(name) if name in (*self.readers, "logits") else None

    @contextmanager
    def serving_only(self, readers: Mapping[str, Reader]) -> Iterator[None]:
        """As if it had no other detectors, and no cache."""
        before, (self.readers, self._cache) = (self.readers, self._cache), (readers, None)
        try:
            yield
        finally:
            self.readers, self._cache = before

    def kept(self, values: Tensor) -> Tensor:
        """Something as large as a set of images lies in a file if the sets do."""
        return stored([values]) if self._files else values

    def _cached(self, images: Tensor, name: str, compute: Callable[[], Columns]) -> Columns:
        def from_disk(folder: Path) -> Columns:
            path = folder / name / f"{fingerprint(images.permute(0, 2, 3, 1).numpy())}.npz"
            try:
                return {k: torch.from_numpy(v) for k, v in load_arrays(path, "passes")[1].items()}
            except (FileNotFoundError, DamagedFileError):
                columns = compute()
                save_arrays(path, "passes", {}, {k: v.numpy() for k, v in columns.items()})
                return columns

        return self.memory.get(
            images, name, partial(from_disk, self._cache) if self._cache else compute
        )

    def _passes(self, images: Tensor, readers: Mapping[str, Reader]) -> Iterable[Columns]:
        of_batch = torch.no_grad()(partial(one_pass, self.model, readers))
        return shown_batches("Running the model", of_batch, self.device, images)

    def _columns(self, images: Tensor) -> Columns:
        return self._once(images, "columns", partial(self._passes, readers=self.readers))

    def stepped_logits(
        self, images: Tensor, name: Hashable, objective: Callable[[Tensor], Tensor], step: float
    ) -> Tensor:
        """The logits after one sign step up `objective`, whose gradient is kept under `name`."""
        if step == 0:
            return self.outputs(images).logits

        def logits() -> Tensor:
            signs_of = partial(ascent_direction, objective)
            return self.map_with_signs(
                lambda x, signs: self.model(x + step * signs), images, name, signs_of
            )

        return self.memory.get(images, (name, step), logits)

    def map_with_signs(
        self,
        function: Callable[[Tensor, Tensor], Tensor],
        images: Tensor,
        name: Hashable,
        signs_of: Callable[[Tensor], Tensor],
    ) -> Tensor:
        """`function` of each batch and its gradient signs, which are kept for other step sizes.

        A large set's signs are made anew instead, so that memory does not grow with it.
        """
        if images.numel() > _MOST_SIGNS_KEPT:
            return map_batches(lambda x: function(x, signs_of(x)), self.device, images)
        signs = self.memory.get(
            images, name, lambda: self.kept(map_batches(signs_of, self.device, images))
        )
        return map_batches(function, self.device, images, signs)


def top_log_odds(logits: Tensor) -> Tensor:
    """log p - log(1 - p) of the predicted class, which no confidence saturates."""
    return log_odds(logits, logits.argmax(1))


def ascent_direction(objective: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    """The sign of the gradient of a per-image objective."""
    with torch.enable_grad():
        images = images.detach().requires_grad_()
        return torch.autograd.grad(objective(images).sum(), images)[0].sign().to(torch.int8)
