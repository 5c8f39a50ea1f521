"""A verifier that asks a frozen, pretrained encoder whether an image looks like its label."""

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import softplus

from oodrepro.adapters.hub.encoder import ImageEncoder, are_alike, other_encoder
from oodrepro.compute.runtime import map_batches
from oodrepro.config.pretrained_verifier import BLACK_BOX
from oodrepro.detectors.base import NEAREST, Exemplars, Explanation, as_scores
from oodrepro.detectors.class_density import ClassDensity
from oodrepro.detectors.encoded import OnEncoder, places_in_class
from oodrepro.detectors.likeness import Likeness, PartialLikeness
from oodrepro.detectors.probe import Columns, Predictor, Reader
from oodrepro.detectors.state import Learned
from oodrepro.detectors.summaries import spectrum, stage_summary
from oodrepro.detectors.verification import Verification
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

_HOST = torch.device("cpu")
_DENSITIES = ("activations", "spectrum")
# In deviations: a density counts against an image from about here on. Saved p-values rest on it.
_SLACK = 1
_LEAST_DEVIATION = 1e-6
# From so many training images on, a fifth of them sets the scales, and not half.
_PLENTY = 250


def _of_label(values: Tensor, labels: Tensor) -> Tensor:
    return values.gather(1, labels[:, None])[:, 0]


def _column(kind: str) -> str:
    """What the classifier's pass calls this evidence."""
    return "logits" if kind == "confidence" else kind


class PretrainedVerifier(OnEncoder, Verification):
    """score = a weighted sum of terms, one for each kind of evidence

    The encoder's four kinds are standardised, and count either way. The others can only lower the
    score, since an attack on the classifier could raise them.
    """

    lives_on_classes = True
    mend = "choose another encoder"

    encoder_answers: Learned[Tensor]
    likeness: Learned[Likeness]
    densities: Learned[dict[str, ClassDensity]]
    # Each kind's mean and deviation, on training images that its own fit left out.
    scales: Learned[dict[str, Tensor]]
    # Of the training images in `likeness`.
    rows: Learned[Tensor]

    def __init__(
        self, probe: Predictor, network: ImageEncoder, remembered: int, weights: Mapping[str, float]
    ) -> None:
        Verification.__init__(self, probe)
        OnEncoder.__init__(self, probe, network, remembered)
        self.weights = weights
        self._others = [kind for kind in weights if kind not in BLACK_BOX]

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        return {"activations": stage_summary} if "activations" in settings["weights"] else {}

    def _observe(self, kind: str, batch: Tensor) -> Tensor:
        if kind == "spectrum":
            return spectrum(batch)
        model = self.probe.model
        return stage_summary(model.stages(batch)) if kind == "activations" else model(batch)

    def _observed(self, kind: str, images: Tensor) -> Tensor:
        """As `_observe`, for a whole set, and from the classifier's shared pass where it can."""
        probe = self.probe
        if (known := probe.shared(images, _column(kind))) is not None:
            return known
        compute = partial(map_batches, partial(self._observe, kind), probe.device)
        return probe.remembered(images, kind, compute)

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.encoder_answers = self.network.answers
        self.rows, (images, labels) = self.chosen(train)
        features = self.features(images)
        classes = 1 + int(max(train.targets.max(), held_out.targets.max()))
        classes = max(classes, self.probe.classes)
        spare = places_in_class(labels) % (5 if len(labels) >= _PLENTY else 2) == 1
        likeness = Likeness.fitted(features[~spare], labels[~spare], classes)
        found = {k: _of_label(v, labels[spare]) for k, v in likeness(features[spare]).items()}
        self.densities = {}
        for kind in (kind for kind in self._others if kind in _DENSITIES):
            values = self._observed(kind, images)
            self.densities[kind] = ClassDensity.fitted(values[~spare], labels[~spare], classes)
            found[kind] = self.densities[kind].closeness(values[spare], labels[spare]).double()
        self.scales = {
            kind: torch.stack([values.mean(), values.std().clamp(min=_LEAST_DEVIATION)])
            for kind, values in found.items()
        }
        self.likeness = Likeness.fitted(features, labels, classes)
        return self

    def refitted(self, train: Examples, held_out: Examples) -> Self:
        twin = super().refitted(train, held_out)
        twin.scales = self.scales
        parts = {field.name: getattr(twin.likeness, field.name) for field in fields(Likeness)}
        twin.likeness = PartialLikeness(**parts, whole=self.likeness)
        return twin

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        if not are_alike(super().restore(state).encoder_answers, self.network.answers):
            raise other_encoder()
        return self

    def _standardised(self, kind: str, values: Tensor) -> Tensor:
        scale = self.scales[kind]
        return (values.double() - scale[0]) / scale[1]

    def _likenesses(self, features: Tensor) -> dict[str, Tensor]:
        return {kind: self._standardised(kind, v) for kind, v in self.likeness(features).items()}

    def _penalty(self, kind: str, observed: Tensor, labels: Tensor) -> Tensor:
        if kind == "confidence":
            return _of_label(observed.double().log_softmax(1), labels)
        closeness = self._standardised(kind, self.densities[kind].closeness(observed, labels))
        return -softplus(-closeness - _SLACK, beta=2)

    def _terms(self, features: Tensor, labels: Tensor, *others: Tensor) -> Tensor:
        """Images x kinds, in the order of `weights`. Everything is on the host."""
        terms = {kind: _of_label(v, labels) for kind, v in self._likenesses(features).items()}
        for kind, observed in zip(self._others, others, strict=True):
            terms[kind] = self._penalty(kind, observed, labels)
        return torch.stack([terms[kind] for kind in self.weights], 1)

    def _terms_of(self, pairs: Examples) -> Tensor:
        others = (self._observed(kind, pairs.images) for kind in self._others)
        return map_batches(self._terms, _HOST, self.features(pairs.images), pairs.targets, *others)

    def _sum(self, terms: Tensor) -> Tensor:
        return terms @ terms.new_tensor(list(self.weights.values()))

    def verify(self, pairs: Examples) -> Scores:
        return as_scores(self._sum(self._terms_of(pairs)))

    def differentiable_score(self, images: Tensor, labels: Tensor) -> Tensor:
        others = (self._observe(kind, images).cpu() for kind in self._others)
        terms = self._terms(self.network(images).cpu(), labels.cpu(), *others)
        return self._sum(terms).to(images.device)

    def reasons(self, pairs: Examples) -> list[str]:
        kinds = list(self.weights)
        return [kinds[index] for index in self._terms_of(pairs).argmin(1)]

    def _likeliest(self, features: Tensor) -> Tensor:
        return torch.stack(list(self._likenesses(features).values())).sum(0).argmax(1)

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        return map_batches(self._likeliest, _HOST, self.features(images))

    def exported(self, batch: Tensor, found: Columns, labels: Tensor) -> tuple[Tensor, Tensor]:
        features = self.network(batch)
        labels = labels.where(labels >= 0, self._likeliest(features))
        others = (found[_column(kind)] for kind in self._others)
        return labels, self._sum(self._terms(features, labels, *others))

    def explain(self, pairs: Examples) -> Explanation:
        nearest = self.likeness.cosines(self.features(pairs.images)).topk(NEAREST).indices
        alike = self.likeliest_labels(pairs.images, self.probe.classes)
        return super().explain(pairs)._replace(looks_like=alike, nearest=nearest)

    def exemplars(self) -> Exemplars:
        return Exemplars(self.rows, self.likeness.labels)
