"""A verifier that asks a frozen, pretrained encoder whether an image looks like its label."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import fields
from functools import partial
from typing import Any, NamedTuple, Self
from weakref import ref

import torch
from torch import Tensor
from torch.nn.functional import softplus

from oodrepro.adapters.hub.encoder import are_alike, other_encoder
from oodrepro.adapters.hub.network import ImageEncoder
from oodrepro.compute.runtime import HOST, each_batch, joined, map_batches
from oodrepro.config.pretrained_verifier import BLACK_BOX
from oodrepro.detectors.base import TensorDetector, as_scores
from oodrepro.detectors.class_density import ClassDensity
from oodrepro.detectors.encoded import OnEncoder, places_in_class
from oodrepro.detectors.likeness import Likeness, PartialLikeness
from oodrepro.detectors.probe import Probe, Reader, Tensors
from oodrepro.detectors.state import Learned
from oodrepro.detectors.summaries import spectrum, stage_summary
from oodrepro.detectors.verification import Explanation, Verification
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# How many of its training images it shows beside a verdict.
NEAREST = 3
# The tensor that each kind of evidence reads, unless it is the encoder's.
_COLUMNS = {"confidence": "logits", "activations": "activations", "spectrum": "spectrum"}
_DENSITIES = ("activations", "spectrum")
# In deviations: a density counts against an image from about here on. Saved p-values rest on it.
_SLACK = 1
_LEAST_DEVIATION = 1e-6
# From so many training images on, a fifth of them sets the scales, and not half.
_PLENTY = 250
_MOST_SPARE = 2500
_AT_ONCE = 100


def _of_label(values: Tensor, labels: Tensor) -> Tensor:
    return values.gather(1, labels[:, None])[:, 0]


def _of_labels(terms: Iterable[Tensor], labels: Tensor) -> Tensor:
    return torch.stack([_of_label(term, labels) for term in terms], 1)


def _spare(labels: Tensor) -> Tensor:
    """The training images that set the scales."""
    spare = places_in_class(labels) % (5 if len(labels) >= _PLENTY else 2) == 1
    return spare & (spare.cumsum(0) <= _MOST_SPARE)


class _BestFit(NamedTuple):
    """Of each image."""

    labels: Tensor
    # The encoder's terms under that label.
    terms: Tensor
    nearest: Tensor


class PretrainedVerifier(OnEncoder, Verification, TensorDetector):
    """score = a weighted sum of terms, one for each kind of evidence

    The encoder's four kinds are standardised, and count either way. The others can only lower the
    score, since an attack on the classifier could raise them. A kind in `bounds`
    counts for at most so many deviations against an image.
    """

    # Of the nearest training images. A twin shows none, and is spared the search.
    _shown = NEAREST

    encoder_answers: Learned[Tensor]
    likeness: Learned[Likeness]
    densities: Learned[dict[str, ClassDensity]]
    # Each kind's mean and deviation, on training images that its own fit left out.
    scales: Learned[dict[str, Tensor]]
    # Of the training images in `likeness`.
    rows: Learned[Tensor]

    def __init__(
        self,
        probe: Probe,
        network: ImageEncoder,
        remembered: int,
        weights: Mapping[str, float],
        bounds: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(probe, network, remembered)
        self.weights, self.bounds = weights, bounds or {}
        self._kinds = [kind for kind in weights if kind in BLACK_BOX]
        self._others = [kind for kind in weights if kind not in BLACK_BOX]

    @classmethod
    def stage_readers(cls, settings: Mapping[str, Any]) -> dict[str, Reader]:
        return {"activations": stage_summary} if "activations" in settings["weights"] else {}

    def _observe(self, kind: str, batch: Tensors) -> Tensor:
        if kind == "confidence":
            return batch.logits
        if kind == "activations":
            return batch.of_stages(kind, stage_summary).cpu()
        return batch.get(kind, lambda: spectrum(batch.images(self.probe.device))).cpu()

    def _observed(self, kind: str, images: Tensor) -> Tensor:
        """As `_observe`, for a whole set, and from the classifier's pass where it can."""

        def compute(new: Tensor) -> Tensor:
            return joined(Tensors(probe, new).each(partial(self._observe, kind), probe.device))

        probe, name = self.probe, _COLUMNS[kind]
        shared = probe.shared(images, name)
        return shared[name] if shared else probe.store.column(images, name, compute)

    def _remember(self, train: Examples, classes: int) -> Examples:
        self.rows, (images, labels) = self.chosen(train)
        self.likeness = Likeness.fitted(self.features(images), labels, classes)
        rest = ~_spare(labels)
        self.densities = {
            kind: ClassDensity.fitted(self._observed(kind, images)[rest], labels[rest], classes)
            for kind in self._others
            if kind in _DENSITIES
        }
        return Examples(images, labels)

    def fit(self, train: Examples, held_out: Examples) -> Self:
        self.encoder_answers = self.network.answers
        classes = 1 + int(max(train.targets.max(), held_out.targets.max()))
        classes = max(classes, self.probe.classes)
        images, labels = self._remember(train, classes)
        features, spare = self.likeness.features, _spare(labels)
        likeness = Likeness.fitted(features[~spare], labels[~spare], classes)

        def evidence(batch: Tensor, own: Tensor) -> Tensor:
            every = likeness(batch)
            return _of_labels([every[kind] for kind in self._kinds], own)

        values = map_batches(evidence, HOST, features[spare], labels[spare])
        found = dict(zip(self._kinds, values.T, strict=True))
        for kind, density in self.densities.items():
            found[kind] = density.closeness(self._observed(kind, images)[spare], labels[spare])
        self.scales = {
            kind: torch.stack([v.double().mean(), v.double().std().clamp(min=_LEAST_DEVIATION)])
            for kind, v in found.items()
        }
        return self

    def rescale(self, independent: Examples) -> None:
        """Among related images, each finds a neighbour far nearer than a new image would."""
        twin = copy(self).fit(independent, Examples(independent.images, self.likeness.labels))
        self.scales, self.densities = twin.scales, twin.densities

    def twin(self, train: Examples) -> Self:
        """One that knows only these images, and scores on the same scale."""
        twin = copy(self)
        twin._shown = 0
        twin._remember(train, len(self.likeness.means))
        parts = {field.name: getattr(twin.likeness, field.name) for field in fields(Likeness)}
        twin.likeness = PartialLikeness(**parts, whole=self.likeness)
        return twin

    def restore(self, state: Mapping[str, Tensor]) -> Self:
        if not are_alike(super().restore(state).encoder_answers, self.network.answers):
            raise other_encoder()
        return self

    def _standardised(self, kind: str, values: Tensor) -> Tensor:
        scale = self.scales[kind]
        found = (values.double() - scale[0]) / scale[1]
        return found.clamp(min=-self.bounds[kind]) if kind in self.bounds else found

    def _likenesses(self, features: Tensor, cosines: Tensor | None = None) -> Tensor:
        """The encoder's terms, as kinds x images x classes."""
        found = self.likeness(features, cosines)
        return torch.stack([self._standardised(kind, found[kind]) for kind in self._kinds])

    def _under(self, features: Tensor, labels: Tensor) -> Tensor:
        return _of_labels(self._likenesses(features), labels)

    def _best_fit(self, images: Tensor) -> _BestFit:
        """Comparing with every training image is costly, so one pass finds all of this."""

        def of_batch(features: Tensor) -> _BestFit:
            likenesses = self._likenesses(features, cosines := self.likeness.cosines(features))
            labels = likenesses.sum(0).argmax(1)
            return _BestFit(
                labels, _of_labels(likenesses, labels), cosines.topk(self._shown).indices
            )

        def compute() -> _BestFit:
            parts = each_batch(of_batch, HOST, self.features(images))
            return _BestFit._make(map(torch.cat, zip(*parts, strict=True)))

        return self.probe.store.get(images, ref(self.likeness), compute)

    def _penalty(self, kind: str, observed: Tensor, labels: Tensor) -> Tensor:
        if kind == "confidence":
            return _of_label(observed.double().log_softmax(1), labels)
        closeness = self._standardised(kind, self.densities[kind].closeness(observed, labels))
        return -softplus(-closeness - _SLACK, beta=2)

    def _of_encoder(self, batch: Tensors) -> Tensor:
        images = batch.images(self.network.device)
        return batch.get("likenesses", lambda: self._likenesses(self.network(images).cpu()))

    def _terms(self, batch: Tensors) -> Tensor:
        """Images x kinds, in the order of `weights`. Everything is on the host."""
        labels = batch.labels
        likeness = batch.get("likeness", lambda: _of_labels(self._of_encoder(batch), labels))
        terms = dict(zip(self._kinds, likeness.unbind(1), strict=True))
        for kind in self._others:
            terms[kind] = self._penalty(kind, self._observe(kind, batch), labels)
        return torch.stack([terms[kind] for kind in self.weights], 1)

    def formula(self, tensors: Tensors) -> Tensor:
        terms = tensors.get("terms", lambda: self._terms(tensors))
        return terms @ terms.new_tensor(list(self.weights.values()))

    def own_labels(self, batch: Tensors) -> Tensor:
        """As `likeliest_labels`, for an exported graph."""
        return self._of_encoder(batch).sum(0).argmax(1)

    def likeliest_labels(self, images: Tensor, classes: int) -> Tensor:
        return self._best_fit(images).labels

    def explain(self, pairs: Examples) -> Explanation:
        (images, labels), best = pairs, self._best_fit(pairs.images)
        likeness = best.terms.clone()
        if (rows := labels != best.labels).any():
            features = self.features(images)[rows]
            likeness[rows] = map_batches(self._under, HOST, features, labels[rows])
        known = {_COLUMNS[kind]: self._observed(kind, images) for kind in self._others}
        tensors = Tensors(self.probe, images, known | {"labels": labels, "likeness": likeness})
        terms = tensors.get("terms", lambda: joined(tensors.each(self._terms, HOST, _AT_ONCE)))
        kinds = list(self.weights)
        reasons = [kinds[index] for index in terms.argmin(1).tolist()]
        scores = as_scores(self.formula(tensors))
        return Explanation(scores, reasons, looks_like=best.labels, nearest=best.nearest)

    def verify(self, pairs: Examples) -> Scores:
        return self.explain(pairs).scores
