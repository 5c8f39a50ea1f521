"""A fitted guard, as a program uses it."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from oodrepro.adapters.own import ModelSource
from oodrepro.compute.isolation import isolated
from oodrepro.core.errors import UserError
from oodrepro.data.collection import Location
from oodrepro.evaluation.drift import Drift
from oodrepro.guard.drift import drift_in
from oodrepro.guard.given_images import GivenImage, attempt, one_by_one
from oodrepro.guard.own_detector import MethodSource
from oodrepro.guard.verdicts import MOST_TO_TELL, Verdict, require_class_order, verdicts_of
from oodrepro.guard.verifier_file import read_guard


class Verifier:
    """A guard from `fit`, with the model that it checks if that is given.

    `accept` replaces its share of good images to accept. `detector` names a user's own again.
    `encoder` says where a pretrained verifier's encoder lies now.
    """

    @isolated()
    def __init__(
        self,
        path: Location,
        model: ModelSource | None = None,
        *,
        size: int | None = None,
        class_map: Location | None = None,
        detector: MethodSource | None = None,
        encoder: Location | None = None,
        accept: float | None = None,
        device: str = "auto",
    ) -> None:
        self.guard = read_guard(
            path,
            model,
            size=size,
            class_map=class_map,
            detector=detector,
            encoder=encoder,
            accept=accept,
            device=device,
        )
        # Under the model's labels.
        self._recent = deque[Verdict](maxlen=MOST_TO_TELL)

    @property
    def classes(self) -> list[str]:
        return list(self.guard.header.classes)

    @isolated(draws=False)
    def check(self, images: GivenImage | Iterable[GivenImage], labels: Any = None) -> list[Verdict]:
        """Judge one image or many under their labels, given as names or integer indices.

        An image is a path, a file's bytes, a Pillow image, an array or a tensor. Without labels,
        the model's predictions serve, or else the guard's own. An image that cannot be read is
        rejected, and its verdict says why.
        """
        indices = None if labels is None else self._indices(labels)
        given = one_by_one(images, None if indices is None else len(indices))
        if indices is not None and len(indices) != len(given):
            raise UserError(f"There are {len(given)} images. Give as many labels.")
        read = (attempt(image, place, self.guard.depth) for place, image in enumerate(given))
        verdicts = list(verdicts_of(self.guard, read, indices))
        if indices is None:
            self._recent.extend(verdicts)
            require_class_order(self.guard, self._recent)
        return verdicts

    def drift(self, verdicts: Iterable[Verdict] | Iterable[float]) -> Drift | None:
        """Whether these, as a whole, are worse than the calibration images. None if too few.

        The p-values of an exported file serve too, if the batch has the usual mix of classes.
        """
        return drift_in(self.guard, verdicts)

    def _indices(self, labels: Any) -> list[int]:
        labels = labels.tolist() if hasattr(labels, "tolist") else labels
        is_one = isinstance(labels, str) or not isinstance(labels, Iterable)
        try:
            return [self.guard.classes.index(label) for label in ([labels] if is_one else labels)]
        except TypeError as error:
            raise UserError("Give each label as a class's name or its integer index.") from error
