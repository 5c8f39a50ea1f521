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
    """A guard, loaded to check images in your own program.

    Args:
        path: The file that `fit`, `calibrate` or `evaluate` wrote.
        model: Your classifier, which then labels the images. A detector that reads the model needs
            the one that it was fitted with.
        size, class_map, detector, encoder, accept, device: See `help(oodrepro)`.

    Example:
        >>> guard = oodrepro.Verifier("guard")
        >>> [verdict] = guard.check("photo.jpg")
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

    def __repr__(self) -> str:
        given = self.guard.calibration.given
        return (
            f"<Verifier {self.guard.header.method}, classes: {len(self.classes):,}, "
            f"accept: {given.keep:g}, calibration images: {len(given.scores):,}>"
        )

    @property
    def classes(self) -> list[str]:
        """The names of the guard's classes, in the order of their indices.

        Example:
            >>> print(guard.classes[0])
        """
        return list(self.guard.header.classes)

    @isolated(draws=False)
    def check(self, images: GivenImage | Iterable[GivenImage], labels: Any = None) -> list[Verdict]:
        """Accept or reject one image or many. An image that cannot be read is rejected.

        Args:
            images: A path, a file's bytes, a Pillow image, an array or a tensor, or several of
                these. An array is RGB, as H x W x 3 or 3 x H x W, or grey, as H x W.
            labels: Each image's predicted class, by name or index. The default is the model's
                prediction, or else the guard's own.

        Returns:
            A list with a `Verdict` for each image, whose fields include `label`, `score`,
            `p_value`, `accepted` and `reason`.

        Example:
            >>> [verdict] = guard.check("photo.jpg")
            >>> print(verdict.accepted or verdict.reason)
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
        """Test whether a batch has drifted from the guard's calibration images.

        Args:
            verdicts: Verdicts from `check`, in the order in which the images were taken. The
                p-values of an exported file work too, if the batch has the usual mix of classes.

        Returns:
            A `Drift`, whose field `drifted` is the answer, or None for fewer than 20 verdicts.

        Example:
            >>> print(guard.drift(guard.check(sorted(Path("new").rglob("*.jpg")))))
        """
        return drift_in(self.guard, verdicts)

    def _indices(self, labels: Any) -> list[int]:
        labels = labels.tolist() if hasattr(labels, "tolist") else labels
        is_one = isinstance(labels, str) or not isinstance(labels, Iterable)
        try:
            return [self.guard.classes.index(label) for label in ([labels] if is_one else labels)]
        except TypeError as error:
            raise UserError("Give each label as a class's name or its integer index.") from error
