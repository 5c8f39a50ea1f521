import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegressionCV

import toys
from oodrepro.compute.runtime import as_input
from oodrepro.core.cells import Cell
from oodrepro.core.errors import UserError
from oodrepro.detectors.lee import LeeKernelDensity, LeeLid, LeeMahalanobis, LeeOdin
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import Merit
from oodrepro.measurements import Detection, load_measurements, save_measurement
from synthetic import measurement

TRAIN = toys.head(toys.digits("train"), 200)


@pytest.fixture
def probe():
    return Probe(toys.trained("cross_entropy"))


def test_lid_reads_the_clean_images_of_the_same_batch_less_the_nearest(probe):
    clean = as_input(toys.digits("test").images[:50])
    noisy = clean + 0.02 * torch.randn_like(clean)
    detector, references = LeeLid(probe, 20, [5]), probe.tensors(clean).hidden
    detector.originals_of = lambda _: clean
    for images in (clean, noisy):
        points = probe.tensors(images).hidden
        for row, batch in ((3, slice(20)), (25, slice(20, 40)), (47, slice(30, 50))):
            nearest = np.sort(cdist(points[row : row + 1], references[batch])[0])[1:6]
            expected = -5 / np.log(nearest / nearest[-1]).sum()
            assert detector.features(images, 5)[row, -1] == pytest.approx(expected)


def test_the_kernel_density_is_a_plain_mean_with_sigma_as_given(probe):
    images = toys.digits("test").images[:5]
    found = LeeKernelDensity(probe, [0.75]).fit(TRAIN, TRAIN).features(images, 0.75)[:, 0]
    squares = cdist(*(probe.tensors(x).hidden for x in (images, TRAIN.images))) ** 2
    same = (probe.predict(images)[:, None] == TRAIN.targets).numpy()
    np.testing.assert_allclose(found, np.exp(-squares / 0.75**2).mean(1, where=same), rtol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_the_regression_is_cross_validated_on_the_raw_first_halves(probe):
    inside, outside = toys.digits("test").images[:40], toys.patches()[:40]
    detector = LeeMahalanobis(probe, [0]).fit(TRAIN, TRAIN).tune([inside], outside)
    features = [detector.features(images, 0).numpy() for images in (inside, outside)]
    expected = LogisticRegressionCV(cv=3, scoring="accuracy")
    expected.fit(np.concatenate([part[:20] for part in features]), np.arange(40) < 20)
    np.testing.assert_allclose(detector.score(outside), expected.decision_function(features[1]))
    with pytest.raises(UserError, match=r"Raise splits\.validation"):
        detector.tune([inside], outside[:4])


def test_what_chooses_a_setting(probe):
    better_tnr, better_auroc = Merit(0.9, 0.5), Merit(0.8, 0.99)
    rank = LeeMahalanobis(probe, [0]).rank
    assert rank(better_tnr, False) > rank(better_auroc, False)
    assert rank(better_tnr, True) < rank(better_auroc, True)
    assert LeeMahalanobis(probe, [0, 0.001, 0.01]).candidates == [0, 0.01, 0.001]
    odin = LeeOdin(probe, [1, 10], [0, 0.01])
    assert odin.grid() == [(1, 0.01), (10, 0), (10, 0.01)]
    assert odin.rank(better_tnr) == odin.rank(Merit(0.9, 0.7))


def test_the_positives_of_triples_are_stored_and_answer_the_plain_attack(tmp_path):
    cell = Cell("cifar10", "densenet100", "bim", "msp", "none")
    made = measurement(cell)
    scores = Detection(**vars(made.detection) | {"positives": np.array([4.0, 5.0])})
    save_measurement(tmp_path, type(made)(made.description, scores))
    pairs = load_measurements(tmp_path)[0].pairs()
    assert pairs[cell][0].tolist() == [4, 5]
    assert len(pairs[cell._replace(negative="bim_all_positives")][0]) == len(scores.clean)
