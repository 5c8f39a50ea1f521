"""Four ways to say how much an image's features look like each class of the training images."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor
from torch.nn.functional import pad

from oodrepro.detectors.class_density import whitening_of

# In mean variances within a class. So much keeps the distances sound on 20 images a class.
_RIDGE = 3
_LEAST_VARIANCE = 1e-12
_MOST_NEIGHBOURS = 10
_IMAGES_FOR_A_NEIGHBOUR = 20


@dataclass(frozen=True, eq=False)
class Likeness:
    # Of the training images, at unit length.
    features: Tensor
    labels: Tensor
    means: Tensor
    # For the spread within a class, and for that of all the images around `centre`.
    within: Tensor
    overall: Tensor
    centre: Tensor

    @classmethod
    def fitted(cls, features: Tensor, labels: Tensor, classes: int) -> "Likeness":
        """A class without images takes the mean of the other classes."""
        exact, counts = features.double(), labels.bincount(minlength=classes)[:, None]
        means = exact.new_zeros(classes, exact.shape[1]).index_add(0, labels, exact) / counts
        centre = means.nanmean(0)
        means = means.where(counts > 0, centre)
        centred = exact - means[labels]
        ridge = _RIDGE * max(centred.square().mean().item(), _LEAST_VARIANCE)
        within, overall = whitening_of(centred, ridge), whitening_of(exact - centre, ridge)
        return cls(features, labels, means, within, overall, centre)

    def cosines(self, features: Tensor) -> Tensor:
        """With each training image."""
        return features @ self.features.T

    def _counts(self) -> Tensor:
        return self.labels.bincount(minlength=len(self.means))

    def _ranks(self) -> list[int]:
        """Every class is judged by the same share of its images, or a rare one would seem far."""
        largest = max(counts := self._counts().tolist())
        most = min(_MOST_NEIGHBOURS, math.ceil(largest / _IMAGES_FOR_A_NEIGHBOUR))
        return [math.ceil(most * count / largest) for count in counts]

    @cached_property
    def _groups(self) -> tuple[list[tuple[Tensor, Tensor]], Tensor]:
        """Classes of about one size go together, and the last tensor puts them back in order.

        Each group has its classes' rows, padded with one past the last, and a weight for each
        neighbour.
        """
        counts, ranks = self._counts().tolist(), torch.tensor(self._ranks()).clamp(min=1)
        rows, end = self.labels.argsort().split(counts), len(self.labels)
        order, groups = sorted(range(len(counts)), key=counts.__getitem__), []
        for _, alike in groupby(order, lambda label: counts[label].bit_length()):
            labels = list(alike)
            width = max(counts[labels[-1]], most := int(ranks[labels].max()))
            padded = [pad(rows[label], (0, width - counts[label]), value=end) for label in labels]
            counted = torch.arange(most) < ranks[labels, None]
            groups.append((torch.stack(padded), counted / ranks[labels, None]))
        return groups, torch.tensor(order).argsort()

    @cached_property
    def _white_means(self) -> Tensor:
        return self.means @ self.within

    def _neighbours(self, cosines: Tensor) -> Tensor:
        # The padding is as far as an image can be.
        cosines, (groups, order) = pad(cosines, (0, 1), value=-1), self._groups
        means = []
        for rows, weights in groups:
            of_class = cosines.index_select(1, rows.flatten()).view(-1, *rows.shape)
            # With hundreds of classes each has one neighbour, which amax finds far sooner.
            is_one = (count := weights.shape[1]) == 1
            nearest = of_class.amax(2, keepdim=True) if is_one else of_class.topk(count).values
            means.append((nearest * weights).sum(2))
        return torch.cat(means, 1)[:, order].double()

    def __call__(self, features: Tensor, cosines: Tensor | None = None) -> dict[str, Tensor]:
        """Each as images x classes. Larger means more alike. The `cosines` may be known already."""
        white, means = features.double() @ self.within, self._white_means
        squares = white.square().sum(1, keepdim=True) - 2 * white @ means.T + means.square().sum(1)
        background = ((features - self.centre) @ self.overall).square().sum(1, keepdim=True)
        near = self._neighbours(self.cosines(features) if cosines is None else cosines)
        best, second = pad(near, (0, 1), value=-1).topk(2).values.split(1, 1)
        return {
            "distance": -squares.clamp(min=_LEAST_VARIANCE).log(),
            "appearance": background - squares,
            "neighbours": near,
            "label": near - torch.where(near == best, second, best),
        }


@dataclass(frozen=True, eq=False)
class PartialLikeness(Likeness):
    """Of most of the images, with as many neighbours as the `whole`, so that their values agree."""

    whole: Likeness

    def _ranks(self) -> list[int]:
        return self.whole._ranks()
