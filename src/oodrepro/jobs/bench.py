"""One classifier with the images that it is tested on, each loaded once and only if needed."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from oodrepro.cells import EIGHT_BIT
from oodrepro.config.specs import MethodSpec, NetworkSpec, ScoringSpec, resolve
from oodrepro.detectors.base import Detector
from oodrepro.detectors.captions import CaptionProbe
from oodrepro.detectors.probe import Probe
from oodrepro.jobs.examples import evaluation_examples, negative_images, training_examples
from oodrepro.layout import Layout
from oodrepro.runtime import round_to_8_bits
from oodrepro.storage import load_arrays
from oodrepro.training.captioner import Captioner
from oodrepro.training.classification import Classifier
from oodrepro.training.networks import load_network
from oodrepro.training.objective import Examples, Objective


class Negatives(NamedTuple):
    # What a baseline that is tuned on these negatives takes as positive.
    validation_positives: list[Tensor]
    validation: Tensor
    test: Tensor
    test_twins: Tensor | None = None


class Bench:
    def __init__(self, spec: ScoringSpec, layout: Layout, device: torch.device) -> None:
        self.spec = spec
        self.layout = layout
        self.device = device
        self.validation, self.test = evaluation_examples(spec.classifier, spec.splits, layout)
        self._negatives: dict[str, Negatives] = {}
        self._networks: dict[str, Objective] = {}

    def network(self, spec: NetworkSpec) -> Objective:
        """One object for each network, so that the variants of a method can share their work."""
        if spec.key not in self._networks:
            self._networks[spec.key] = load_network(self.layout.weights(spec), self.device)
        return self._networks[spec.key]

    @cached_property
    def probe(self) -> Probe | CaptionProbe:
        network = self.network(self.spec.classifier)
        assert isinstance(network, Classifier | Captioner)
        return Probe(network) if isinstance(network, Classifier) else CaptionProbe(network)

    @cached_property
    def _training(self) -> tuple[Examples, Examples]:
        return training_examples(self.spec.classifier, self.layout)

    @cached_property
    def _correct_validation_images(self) -> Tensor:
        return self.validation.images[self.probe.is_correct(self.validation)]

    def fitted(self, method: MethodSpec) -> Detector:
        keywords = dict(method.settings)
        if method.verifier:
            keywords["verifier"] = self.network(method.verifier)
        detector: Detector = resolve(method.detector)(self.probe, **keywords)
        return detector.fit(*self._training)

    def negatives(self, name: str) -> Negatives:
        if name not in self._negatives:
            self._negatives[name] = self._load_negatives(name)
        return self._negatives[name]

    def _rounded_survivors(self, attacked: Tensor) -> Tensor:
        """Those that keep their wrong label at 8 bits."""
        rounded = round_to_8_bits(attacked)
        return rounded[self.probe.predict(rounded) == self.probe.predict(attacked)]

    def _load_negatives(self, name: str) -> Negatives:
        if name.endswith(EIGHT_BIT):
            made = self.negatives(name.removesuffix(EIGHT_BIT))
            validation, test = map(self._rounded_survivors, (made.validation, made.test))
            return made._replace(validation=validation, test=test, test_twins=None)
        if name not in self.spec.attacks:
            images = negative_images(name, self.spec.splits, self.layout)
            return Negatives([self.validation.images], *images)
        arrays = load_arrays(self.layout.attack(self.spec.attacks[name]))[1]
        stored = {part: torch.from_numpy(array) for part, array in arrays.items()}
        return Negatives(
            [self._correct_validation_images, stored["validation_twins"]],
            stored["validation_negatives"],
            stored["test_negatives"],
            stored["test_twins"],
        )
