"""Which images show one scene: frames of a burst or a video, or crops and mirror images.

Such images lie close together, and well apart from the rest of their class. Look-alikes, such as
parts on a conveyor, lie close too, but evenly so, and stay distinct.
"""

import logging
import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from torch import Tensor
from torch.nn.functional import normalize

from oodrepro.core.errors import UserError
from oodrepro.data.splits import Indices
from oodrepro.detectors.base import Detector
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier
from oodrepro.guard.good_images import Good
from oodrepro.measurements import Labels

logger = logging.getLogger(__name__)

IF_DISTINCT = "If these are distinct things that only look alike, add --independent."

_NEIGHBOURS, _AT_ONCE = 10, 500
# A scene holds at most one in so many images of its class. A larger cluster is a kind of thing.
_FEWEST_SCENES = 3


class _Rule(NamedTuple):
    # Of images in a scene.
    most: float
    # A link is at most this share of the distance at which its cluster outgrows a scene.
    gap: float
    # Between points of unit length.
    longest: float


# Features gather whole kinds of things, such as species, so they are trusted with small groups
# alone. Pixels find long videos, but fall close by chance more often, and need a wider gap.
_BY_FEATURES = _Rule(50, 0.8, 0.55)
_BY_PIXELS = _Rule(math.inf, 0.5, 0.5)
# Beside features, colours are needed only for quarter turns, which leave them as they were.
_BY_SAME_COLOURS = _Rule(math.inf, 0.5, 0.1)


def _spanning_tree(points: Tensor, labels: Labels) -> coo_array:
    """Within each class, the shortest links that join all near neighbours."""
    links = []
    for rows in torch.tensor(labels).argsort(stable=True).split(np.bincount(labels).tolist()):
        alike = points[rows]
        for part in rows.split(_AT_ONCE):
            cosines, near = (points[part] @ alike.T).topk(min(_NEIGHBOURS + 1, len(rows)))
            links.append(
                [t.flatten() for t in (part[:, None].expand_as(near), rows[near], cosines)]
            )
    starts, ends, cosines = map(torch.cat, zip(*links, strict=True))
    # A sparse matrix would lose a length of zero.
    lengths = (2 - 2 * cosines).clamp(min=1e-6).sqrt().numpy()
    graph = coo_array((lengths, (starts.int().numpy(), ends.int().numpy())), (len(labels),) * 2)
    return minimum_spanning_tree(graph).tocoo()


def _links(points: Tensor, labels: Labels, rule: _Rule) -> Indices:
    """Pairs of rows that show one scene, by single linkage."""
    tree = _spanning_tree(points, labels)
    largest = np.minimum(rule.most, np.bincount(labels)[labels] / _FEWEST_SCENES)
    # Each image's cluster, which is emptied once it is too large.
    clusters, outgrown = [[row] for row in range(len(labels))], np.full(len(labels), np.inf)
    order = tree.data.argsort()
    for start, end, length in zip(tree.row[order], tree.col[order], tree.data[order], strict=True):
        smaller, larger = sorted((clusters[start], clusters[end]), key=len)
        larger += smaller
        for row in smaller:
            clusters[row] = larger
        if not smaller or len(larger) > largest[start]:
            outgrown[larger] = length
            larger.clear()
    is_short = tree.data < np.minimum(rule.longest, rule.gap * outgrown[tree.row])
    return np.stack([tree.row, tree.col])[:, is_short]


def _first_linked(links: Indices, count: int) -> Indices:
    graph = coo_array((np.ones(links.shape[1]), tuple(links)), (count, count))
    groups = connected_components(graph, directed=False)[1]
    return np.asarray(np.unique(groups, return_index=True)[1][groups])


def scenes_of(outlines: NDArray[np.uint8], labels: Labels, features: Tensor | None) -> Indices:
    """For each image, the first row that shows its scene. `features` are an encoder's."""
    pixels = torch.tensor(outlines).float().flatten(1, 2)
    # Neither changes with the brightness, and the sorted values not by mirroring or turning either.
    pixels -= pixels.mean(1, keepdim=True)
    layout, colours = (normalize(each.flatten(1)) for each in (pixels, pixels.sort(1).values))
    links = [_links(layout, labels, _BY_PIXELS)]
    if features is None:
        links += [_links(colours, labels, _BY_PIXELS)]
    else:
        links += [_links(colours, labels, _BY_SAME_COLOURS), _links(features, labels, _BY_FEATURES)]
    return _first_linked(np.hstack(links), len(labels))


def one_of_each(scenes: Indices) -> Indices:
    return np.flatnonzero(scenes == np.arange(len(scenes)))


def tell_scenes(names: list[str], scenes: Indices, kind: str) -> None:
    count, example = len(one_of_each(scenes)), ""
    if count < len(scenes):
        row = np.flatnonzero(scenes != np.arange(len(scenes)))[0]
        example = (
            f" Images of one scene, such as {names[scenes[row]]} and {names[row]}, count once. "
            + IF_DISTINCT
        )
    logger.info("Of %d %s images, %d are independent.%s", len(scenes), kind, count, example)


def new_scenes(detector: Detector, good: Good, labels: Labels, fewest: int) -> Indices:
    """One row of each scene among calibration images, unless the detector remembers that scene."""
    features, is_known = None, np.zeros(len(labels), bool)
    if isinstance(detector, PretrainedVerifier):
        features, known = detector.features(good.pixels), detector.likeness
        joint, classes = torch.cat([known.features, features]), np.append(known.labels, labels)
        firsts = _first_linked(_links(joint, classes, _BY_FEATURES), len(joint))
        is_known = firsts[len(known.labels) :] < len(known.labels)
    scenes = scenes_of(good.outlines, labels, features)
    tell_scenes(good.names, scenes, "calibration")
    if is_known.any():
        logger.warning(
            "%d calibration images show scenes of the training images, such as %s, and are left "
            "out. %s",
            *(is_known.sum(), good.names[is_known.argmax()], IF_DISTINCT),
        )
    if len(rows := np.setdiff1d(one_of_each(scenes), scenes[is_known])) < fewest:
        raise UserError(
            f"The calibration images show only {len(rows)} new, independent scenes. A guard needs "
            f"{fewest}. Supply other scenes. {IF_DISTINCT}"
        )
    return rows


def rescale(detector: Detector, training: Good, scenes: Indices) -> None:
    """A detector that weighs its evidence by how the training images vary sees each scene once."""
    if isinstance(detector, PretrainedVerifier) and len(firsts := one_of_each(scenes)) < len(
        scenes
    ):
        detector.rescale(training.take(firsts).examples)
