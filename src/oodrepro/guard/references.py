"""The scores of good images, against which a guard holds each new one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import betaincinv
from torch import Tensor

from oodrepro.core.errors import UserError
from oodrepro.detectors.calibration import level, p_value, threshold_rank
from oodrepro.measurements import Labels, Scores

# Whether an image is held only against those of its own label.
ByClass = Literal["never", "where possible", "always"]

# So many odd images may lie below the floor at any rate.
_ODD = 2
# The floor lies this share of the way from noise to the median good image.
_MARGIN = 0.1
# In robust deviations below a class's median. Saved verdicts rest on these two.
_FENCE, _FEWEST_FOR_A_FENCE = 2, 5


def references_needed(keep: float) -> int:
    """With fewer, no p-value is low enough to reject an image."""
    if not 0 < level(keep) < 1:
        raise UserError(f"accept is {keep}. Choose a share between 0 and 1, such as 0.99.")
    return max(1, math.ceil(round(1 / level(keep), 6)) - 1)


def require_enough(keep: float, count: int, whose: str = "") -> None:
    if count < (needed := references_needed(keep)):
        most = math.floor(10_000 * count / (count + 1)) / 10_000
        lower = f"Accept at most {most:g}, or give" if count else "Give"
        raise UserError(
            f"Accepting {keep} takes {needed:,} calibration images{whose}, and there are "
            f"{count:,}, so nothing would be rejected. {lower} more to `oodrepro calibrate`."
        )


@dataclass(frozen=True, eq=False)
class References:
    keep: float
    scores: Scores
    labels: Labels
    by_class: ByClass
    # A lower score is rejected at every rate, unless it is usual in its class.
    floor: float = -math.inf

    @cached_property
    def _fences(self) -> Scores:
        """The last serves every class beyond the others."""

        def fence(scores: Scores) -> float:
            if len(scores) < _FEWEST_FOR_A_FENCE:
                return math.inf
            median = np.median(scores)
            # This factor makes it the deviation of a normal distribution.
            return float(median - _FENCE * 1.4826 * np.median(np.abs(scores - median)))

        by_class = np.split(self.scores[self.labels.argsort()], self._counts().cumsum())
        return np.array(list(map(fence, by_class)))

    def are_unusual(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Well below most of their class, however low a few of its images score."""
        return scores < torch.from_numpy(self._fences)[labels.clamp(0, len(self._fences) - 1)]

    def below_floor(self) -> NDArray[np.bool_]:
        are_unusual = self.are_unusual(torch.tensor(self.scores), torch.tensor(self.labels))
        return np.asarray((self.scores < self.floor) & are_unusual.numpy())

    def _most_below_floor(self) -> int:
        return min(
            max(_ODD, threshold_rank(self.keep, len(self.scores)) - 1), len(self.scores) // 10
        )

    def above(self, foreign: Scores) -> "References":
        """With a floor above these scores, as far as the rate leaves room for one."""
        highest = np.sort(self.scores)[self._most_below_floor()]
        if not len(low := foreign[foreign < highest]):
            return self
        wanted = low.max() + _MARGIN * (np.median(self.scores) - low.max())
        return replace(self, floor=float(min(wanted, highest)))

    def _counts(self, classes: int = 0) -> Labels:
        return np.bincount(self.labels, minlength=classes)

    def require_usable(self, classes: Sequence[str]) -> None:
        """Refuse references that could not reject an image."""
        if broken := np.count_nonzero(~np.isfinite(self.scores)):
            raise UserError(
                f"The detector gives {broken:,} calibration images no finite score. "
                "Check the model and the images, or choose another method."
            )
        if self.by_class == "always":
            rarest = int((counts := self._counts(len(classes))).argmin())
            require_enough(self.keep, int(counts[rarest]), f" labelled '{classes[rarest]}'")
        require_enough(self.keep, len(self.scores))
        if (odd := int(self.below_floor().sum())) > self._most_below_floor():
            most = math.floor(10_000 * (1 - (odd + 1) / (len(self.scores) + 1))) / 10_000
            raise UserError(
                f"{odd:,} calibration images score about as low as noise, so the guard cannot "
                f"accept {self.keep}. Accept at most {most:g}, or run `oodrepro calibrate`."
            )
        if self.scores.min() == self.scores.max():
            raise UserError(
                "The detector gives every calibration image the same score, so it has learned "
                "nothing. Check that the images differ, and the model, or choose another method."
            )

    @cached_property
    def _ordered(self) -> tuple[Tensor, Tensor]:
        """The scores, and a number for each that orders them by class and then by score."""
        scores, order = torch.from_numpy(self.scores).sort()
        keys = torch.from_numpy(self.labels)[order] * len(order) + torch.arange(len(order))
        return scores, keys.sort().values

    def p_tensor(self, scores: Tensor, labels: Tensor) -> Tensor:
        """Among the references of the image's class. 0 for a score below the floor, or not finite.

        Below all of those, a small class has nothing more to tell, and all classes together do.
        """
        (ordered, keys), total = self._ordered, len(self.scores)
        at_or_below = torch.searchsorted(ordered, scores, right=True)
        found: Tensor = p_value(at_or_below.double(), total)
        if self.by_class != "never":
            first, place, end = (
                torch.searchsorted(keys, labels * total + offset).double()
                for offset in (0, at_or_below, total)
            )
            within = p_value(place - first, end - first)
            is_beyond = first == (end if self.by_class == "always" else place)
            found = within.minimum(found).where(is_beyond, within)
        if self.floor > -math.inf:
            is_low = scores < scores.new_tensor(self.floor)
            found = found.where(~(is_low & self.are_unusual(scores, labels)), 0)
        return found.where(scores.isfinite(), 0)

    def p_values(self, scores: Scores, labels: Labels) -> Scores:
        return self.p_tensor(torch.tensor(scores).double(), torch.tensor(labels)).numpy()

    def accepts(self, p_values: Scores) -> NDArray[np.bool_]:
        return p_values > level(self.keep)

    def unpromised(self, classes: Sequence[str]) -> list[str]:
        """The classes that have too few references to keep the rate."""
        counts, needed = self._counts(len(classes)), references_needed(self.keep)
        return [name for name, count in zip(classes, counts, strict=True) if count < needed]

    def accepted_range(self) -> tuple[float, float]:
        """Nine in ten draws of so many references accept a share of fresh images in this range."""
        counts, total = self._counts(), len(self.scores)
        is_apart = (counts >= references_needed(self.keep)) & (self.by_class != "never")
        apart, odd = counts[is_apart], self.labels[self.below_floor()]
        sizes, weights = np.append(apart, total), np.append(apart, total - apart.sum()) / total
        below = np.append(np.bincount(odd, minlength=len(counts))[is_apart], len(odd))
        ranks = np.maximum([threshold_rank(self.keep, size) for size in sizes], below)
        # Each threshold's share has a beta distribution, and their mean nearly so.
        means = 1 - ranks / (sizes + 1)
        mean, variance = weights @ means, weights**2 @ (means * (1 - means) / (sizes + 2))
        size = mean * (1 - mean) / variance - 1
        low, high = betaincinv(mean * size, (1 - mean) * size, [0.05, 0.95])
        return float(low), float(high)
