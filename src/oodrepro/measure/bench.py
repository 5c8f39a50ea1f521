"""One classifier with the images that it is tested on, each loaded once and only if needed."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from oodrepro.compute.runtime import as_tensor, round_to_8_bits
from oodrepro.config.base import Splits
from oodrepro.config.specs import MethodSpec
from oodrepro.core.cells import ATTACKS, EIGHT_BIT, HARMLESS, TEST_IMAGES
from oodrepro.core.provenance import DataRecord, NetworkRecord
from oodrepro.data.catalogue import SETS, evaluation_split, training_split
from oodrepro.data.harmless import harmlessly_changed
from oodrepro.data.images import ImageSource
from oodrepro.data.splits import validation_and_test
from oodrepro.detectors.probe import Probe
from oodrepro.measure.attacks import AttackSet
from oodrepro.measure.examples import as_images, evaluation_examples, training_examples
from oodrepro.methods.own import learns_from_validation
from oodrepro.training.objective import Examples

_MOST_TUNING_IMAGES = 1000


class TriplePositives(NamedTuple):
    """The other two images of each of Lee's triples."""

    rows: Tensor
    clean: Tensor
    noisy: Tensor


class Negatives(NamedTuple):
    # What a baseline that is tuned on these negatives takes as positive.
    validation_positives: list[Tensor]
    validation: Tensor
    test: Tensor
    test_twins: Tensor | None = None
    triples: TriplePositives | None = None

    def first(self, count: int) -> "Negatives":
        twins, triples = self.test_twins, self.triples
        return self._replace(
            test=self.test[:count],
            test_twins=None if twins is None else twins[:count],
            triples=triples and TriplePositives(*(part[:count] for part in triples)),
        )


class Bench:
    """`images` gives a set by its name and split, and `attacks` an adversarial set by its name."""

    def __init__(
        self,
        classifier: NetworkRecord,
        probe: Probe,
        splits: Splits,
        device: torch.device,
        images: Callable[[str, str], tuple[ImageSource, DataRecord]],
        attacks: Callable[[str], AttackSet],
    ) -> None:
        self.classifier, self.probe, self.splits, self.device = classifier, probe, splits, device
        self.in_dist, self.seed = classifier.data.name, classifier.seed
        self._images, self.attacks = cache(images), cache(attacks)
        whole = self.test_set(self.in_dist)[0]
        self.validation, self.test = evaluation_examples(self.in_dist, whole, splits, self.seed)
        self._negatives: dict[tuple[str, int | None], Negatives] = {}
        self._originals: Any = WeakIdKeyDictionary()

    def test_set(self, name: str) -> tuple[ImageSource, DataRecord]:
        return self._images(name, evaluation_split(name))

    @cached_property
    def training(self) -> tuple[Examples, Examples]:
        """What a detector is fitted on, and what calibrates it."""
        whole, splits = self._images(self.in_dist, training_split(self.in_dist))[0], self.splits
        parts = training_examples(self.in_dist, whole, splits.held_out, splits.train, self.seed)
        if not self.classifier.is_released:
            return parts
        # A released classifier trained on the held-out slice too, so that cannot calibrate it.
        joined = parts[0] if splits.train else map(torch.cat, zip(*parts, strict=True))
        return Examples(*joined), self.validation

    def learned_from(self, method: MethodSpec) -> tuple[Examples, Examples]:
        """A user's classifier may have trained on the held-out slice, but not on these."""
        train, held_out = self.training
        return train, self.validation if learns_from_validation(method) else held_out

    @cached_property
    def _correct_validation_images(self) -> Tensor:
        return self.validation.images[self.probe.is_correct(self.validation)]

    @cached_property
    def _correct_test_images(self) -> Tensor:
        return self.test.images[self.probe.is_correct(self.test)]

    def negatives(self, name: str, most: int | None = None) -> Negatives:
        """A costly method is tested on the first `most` of them."""
        if (name, most) not in self._negatives:
            if name in HARMLESS:
                made = self._harmless(name, most)
            else:
                made = self.negatives(name).first(most) if most else self._load_negatives(name)
            self._negatives[name, most] = made
        return self._negatives[name, most]

    def tuning_set(self, name: str) -> Negatives:
        """Of a set that is not tested. If it sets no images aside, a fixed sample of it tunes."""
        if not len((made := self.negatives(name)).validation):
            sample = self._beside(made.test[:_MOST_TUNING_IMAGES], self.validation.images)
            made = self._negatives[name, None] = made._replace(validation=sample)
        return made

    def _harmless(self, name: str, most: int | None) -> Negatives:
        images, labels = (tensor[:most] for tensor in self.test)
        changed = as_tensor(harmlessly_changed(name, images.permute(0, 2, 3, 1).numpy()))
        return Negatives([], changed[:0], changed[self.probe.is_correct(Examples(changed, labels))])

    def originals_of(self, images: Tensor) -> Tensor:
        """The clean images that these came from, or are tested against, row by row."""
        clean: Tensor = self._originals.get(images, images)
        return clean

    def _beside(self, images: Tensor, clean: Tensor) -> Tensor:
        self._originals.setdefault(images, clean)
        return images

    def _rounded_survivors(self, attacked: Tensor) -> Tensor:
        """Those that keep their wrong label at 8 bits."""
        rounded = round_to_8_bits(attacked)
        survives = self.probe.predict(rounded) == self.probe.predict(attacked)
        clean: Tensor = self._originals.get(attacked, self.test.images)
        clean = clean[survives] if len(clean) == len(survives) else clean
        return self._beside(rounded[survives], clean)

    def _load_negatives(self, name: str) -> Negatives:
        if name == TEST_IMAGES:
            return Negatives([], self.validation.images, self.test.images)
        if name.endswith(EIGHT_BIT):
            made = self.negatives(name.removesuffix(EIGHT_BIT))
            validation, test = map(self._rounded_survivors, (made.validation, made.test))
            return Negatives(made.validation_positives, validation, test)
        if name not in ATTACKS:
            return self._image_set(name)
        if "test_rows" in (stored := self.attacks(name).images):
            return self._triples(stored)
        correct = self._correct_validation_images
        return Negatives(
            [correct, self._beside(stored["validation_twins"], correct)],
            self._beside(stored["validation_negatives"], correct),
            self._beside(stored["test_negatives"], self.test.images),
            self._beside(stored["test_twins"], self._correct_test_images),
        )

    def _image_set(self, name: str) -> Negatives:
        whole = self.test_set(name)[0]
        # No baseline is tuned on the sets of caption verification, or on a user's own.
        tunes = {self.in_dist, name} <= SETS.keys() and not SETS[name].for_captions
        parts = validation_and_test(
            name, len(whole), self.splits.validation * tunes, self.splits.test
        )
        validation, test = (as_images(whole.take(rows)) for rows in parts)
        return Negatives(
            [self.validation.images],
            self._beside(validation, self.validation.images),
            self._beside(test, self.test.images),
        )

    def _triples(self, stored: dict[str, Tensor]) -> Negatives:
        tuning = self.validation.images[stored["validation_rows"]]
        clean = self.test.images[stored["test_rows"]]
        return Negatives(
            [tuning, self._beside(stored["validation_noisy"], tuning)],
            self._beside(stored["validation_negatives"], tuning),
            self._beside(stored["test_negatives"], clean),
            self._beside(stored["test_twins"], self._correct_test_images),
            TriplePositives(stored["test_rows"], clean, self._beside(stored["test_noisy"], clean)),
        )
