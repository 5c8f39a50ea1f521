"""Other scores that one could take from DVN's verifier."""

import math
from typing import Self

import torch
from torch import Tensor

from oodrepro.compute.runtime import as_input, map_batches
from oodrepro.config.checkpoints import COLOURS
from oodrepro.detectors.base import BatchDependent, as_scores
from oodrepro.detectors.calibration import LowerTail
from oodrepro.detectors.dvn import Dvn
from oodrepro.detectors.state import Learned
from oodrepro.measurements import Scores
from oodrepro.training.objective import Examples

# With fewer calibration images than this, a class takes those of all classes.
_FEWEST_OF_A_CLASS = 5


class BatchBound(Dvn, BatchDependent):
    """For a verifier that normalises each batch by itself."""


class NormalisedNegatives(Dvn):
    """A diagnostic and no detector, since it is told which images are the negatives.

    The verifier sees those normalised by mean and deviation, as Lee et al.'s loaders and stored
    attacks hold them, and the positives in [0, 1]. The classifier sees both as it should.
    """

    def score_negatives(self, images: Tensor) -> Scores:
        mean, deviation = torch.tensor(COLOURS["densenet100"])[..., None, None]
        normalised = (as_input(images) - mean) / deviation
        return self.verify(Examples(normalised, self.probe.predict(images)))


class Reconstruction(Dvn):
    """score = minus the squared error of the reconstruction under the predicted label"""

    def verify(self, pairs: Examples) -> Scores:
        def error(images: Tensor, labels: Tensor) -> Tensor:
            return (self.network.reconstruct(images, labels) - images).square().sum((1, 2, 3))

        return as_scores(-map_batches(error, self.network.device, *pairs))


class LikelihoodRatio(Dvn):
    """score = log p(x|y) - log mean_y' p(x|y')

    The labels share the samples between them, and each gets the same draws.
    """

    def verify(self, pairs: Examples) -> Scores:
        classes, aggregate = self.network.classes, self.prior == "aggregate"
        samples = max(1, self.samples // classes)
        under = (Examples(pairs.images, torch.full_like(pairs.targets, y)) for y in range(classes))
        bounds = [self.network.bound(each, samples, aggregate_prior=aggregate) for each in under]
        log_shares = torch.stack(bounds, dim=1).log_softmax(1)
        return as_scores(log_shares.gather(1, pairs.targets[:, None])[:, 0] + math.log(classes))


class ClassThresholds(Dvn):
    """score = the log share of the predicted class's calibration images with a lower bound"""

    tails: Learned[list[LowerTail]]

    def fit(self, train: Examples, held_out: Examples) -> Self:
        labels = self.probe.predict(held_out.images)
        bounds = torch.from_numpy(super().verify(Examples(held_out.images, labels)))
        each = (bounds[labels == label] for label in range(self.network.classes))
        self.tails = [LowerTail(own if len(own) >= _FEWEST_OF_A_CLASS else bounds) for own in each]
        return self

    def verify(self, pairs: Examples) -> Scores:
        bounds = torch.from_numpy(super().verify(pairs))
        shares = torch.empty_like(bounds)
        for label in pairs.targets.unique():
            members = pairs.targets == label
            shares[members] = self.tails[label].log_share(bounds[members])
        return as_scores(shares)
