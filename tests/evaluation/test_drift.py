"""The test for drift, by simulation."""

import numpy as np
import pytest

from oodrepro.evaluation.drift import GoodImages, drift_of


def drawn(random, truth, classes, skill):
    """Scores and labels of a classifier. A higher class is harder, and scores lower."""
    logits = random.normal(size=(len(truth), classes))
    logits[np.arange(len(truth)), truth] += skill * (1.3 - 0.6 * truth / classes)
    return logits.max(1), logits.argmax(1)


def good_images(random, classes=10, each=30, skill=4):
    truth = np.arange(classes).repeat(each)
    return GoodImages(*drawn(random, truth, classes, skill), truth)


def alarms(case, runs=200):
    return np.mean([drift_of(*case(np.random.default_rng(run))).drifted for run in range(runs)])


@pytest.mark.parametrize(
    ("classes", "each", "skill", "images", "among"),
    [
        (1, 300, 4, 400, [0]),
        (10, 30, 4, 2000, range(10)),
        (10, 30, 4, 400, [9]),
        (10, 20, 1.5, 200, [9]),
        (100, 15, 4, 2000, range(100)),
    ],
)
def test_good_batches_seldom_drift_whatever_their_classes(classes, each, skill, images, among):
    def case(random):
        batch = drawn(random, random.choice(among, images), classes, skill)
        return *batch, good_images(random, classes, each, skill)

    assert alarms(case) <= 0.02


@pytest.mark.parametrize(("noise", "spread"), [(0, np.tile), (0.1, np.repeat)])
def test_ten_frames_of_ten_good_scenes_seldom_drift(noise, spread):
    def case(random):
        scores, labels = (spread(a, 10) for a in drawn(random, random.choice(10, 10), 10, 4))
        return random.normal(scores, noise), labels, good_images(random)

    assert alarms(case) <= 0.02


def test_a_tenth_of_foreign_images_is_noticed_in_a_batch_that_is_sorted_by_folder():
    def case(random):
        scores, labels = drawn(random, np.arange(10).repeat(36), 10, 4)
        return np.append(scores, np.zeros(40)), np.append(labels, [9] * 40), good_images(random)

    assert alarms(case, 50) >= 0.9


def pooled(scores, reference):
    labels, known = (np.zeros(len(each), int) for each in (scores, reference))
    return drift_of(scores, labels, GoodImages(reference, known, known))


def test_a_fall_a_few_strange_images_and_a_stuck_camera_drift_and_a_rise_does_not():
    reference, scores = np.random.default_rng(0).normal(size=(2, 500))
    assert not any(pooled(batch, reference).drifted for batch in (scores, scores + 0.5))
    some = np.arange(500) < 50
    for batch in (scores - 0.6, scores - 9 * some, np.where(some, np.nan, scores), 0 * scores - 9):
        assert pooled(batch, reference).drifted
    assert pooled(scores[:19], reference) is None


@pytest.mark.parametrize(("count", "images"), [(80, 400), (500, 100)])
def test_the_share_that_it_could_have_seen_is_seen_four_times_in_five(count, images):
    normal = np.random.default_rng(0).normal
    share = pooled(normal(size=images), normal(size=count)).noticeable

    def power(share):
        unwanted = np.arange(images) < share * images
        draws = (pooled(normal(-99 * unwanted), normal(size=count)) for _ in range(100))
        return np.mean([each.drifted for each in draws])

    assert power(share) > 0.7 > 0.4 > power(share / 2)
