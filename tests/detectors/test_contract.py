"""What every detector promises, whatever its method."""

import copy
import json
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest
import torch

import toys
from oodrepro.compute.runtime import as_input
from oodrepro.config import lee
from oodrepro.config.specs import MethodSpec
from oodrepro.core.cells import CAPTIONER, Cell
from oodrepro.core.storage import load_tensor_header
from oodrepro.detectors.base import BatchDependent, Detector, TensorDetector, build_detector
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import Tunable
from oodrepro.formats.detectors import (
    DetectorHeader,
    Saved,
    load_detector,
    load_detector_header,
    save_detector,
)
from oodrepro.measure.cells import Detailed, score_with_gradient
from oodrepro.methods.records import METHODS, method_of
from oodrepro.training.networks import frozen
from oodrepro.training.objective import Examples

EVERY_METHOD = {name: method for name, method in METHODS.items() if "_eta_" not in name} | {
    "dvn_captions": method_of(Cell("", CAPTIONER, "", "dvn", ""))
}
EVERY_METHOD |= {
    f"{name}_under_lee": replace(method, detector=method.under_lee)
    for name, method in METHODS.items()
    if method.under_lee
}
# The first method that names it.
ONE_OF_EACH_CLASS = list({m.detector: name for name, m in reversed(EVERY_METHOD.items())}.values())


def spec_of(name):
    method = EVERY_METHOD[name]
    settings = method.settings(toys.settings())
    if name.endswith("_under_lee"):
        settings |= {"protocol": lee.LEE, **method.lee_settings}
    network = toys.trained(method.verifier).spec if method.verifier else None
    address = f"oodrepro.detectors.{method.detector}"
    return MethodSpec(detector=address, settings=settings, verifier=network)


def weights_of(spec):
    return toys.trained(spec.verifier.name).state_dict() if spec.verifier else {}


def probe_of(classifier):
    is_captioner = classifier.spec.name == "captioner"
    return Probe(answer=classifier.encoded_captions) if is_captioner else Probe(classifier)


def ready(name, device=toys.CPU):
    method, spec = EVERY_METHOD[name], spec_of(name)
    classifier = copy.deepcopy(toys.trained(method.classifier)).to(device)
    network = spec.verifier and frozen(spec.verifier, 10, weights_of(spec), device)
    detector = build_detector(spec, probe_of(classifier), network)
    examples = toys.examples_for(method.classifier)
    # Held-out images that it was also fitted on would leave Gram dividing by rounding errors.
    held_out = Examples(*(tensor[200:220] for tensor in examples))
    assert detector.fit(toys.head(examples, 200), held_out) is detector
    if isinstance(detector, Tunable):
        assert detector.tune([toys.digits("test").images[:40]], toys.patches()[:40]) is detector
    return detector, classifier, examples.images[-12:]


def reloaded(name, detector, classifier, path):
    """Through a file, and onto a probe that remembers nothing."""
    method, spec = name.removesuffix("_under_lee").removesuffix("_captions"), spec_of(name)
    header = DetectorHeader(method=method, spec=spec, classes=list("0123456789"))
    save_detector(path, header, Saved(detector, weights_of(spec), {}))
    assert "oodrepro" not in json.dumps(load_tensor_header(path, "verifier"))
    header = load_detector_header(path, DetectorHeader)
    return load_detector(path, header, probe_of(classifier), classifier.device).detector


@pytest.mark.parametrize("name", ONE_OF_EACH_CLASS)
def test_contract(name, tmp_path):
    detector, classifier, as_bytes = ready(name)
    images = as_input(as_bytes)
    untouched = images.clone()
    scores = detector.score(images)

    assert scores.shape == (12,)
    assert scores.dtype == np.float64
    assert np.isfinite(scores).all()
    assert len(set(scores)) > 1
    assert torch.equal(images, untouched)

    np.testing.assert_array_equal(detector.score(as_bytes), scores, "bytes or floats")
    np.testing.assert_array_equal(ready(name)[0].score(images), scores, "a second fit")
    with torch.no_grad():
        np.testing.assert_array_equal(detector.score(images.clone()), scores, "without gradients")
    near = {"rtol": 1e-3, "atol": 1e-3}
    # Each place in its batch has draws of its own.
    if name != "dvn_reading_batch_statistics":
        np.testing.assert_allclose(detector.score(images.flip(0))[::-1], scores, **near)
    if not isinstance(detector, BatchDependent):
        np.testing.assert_allclose(detector.score(images[3:4]), scores[3:4], **near)

    if isinstance(detector, TensorDetector) and not isinstance(detector, BatchDependent):
        # What an export or an attack computes, with nothing from the store.
        anew = score_with_gradient(detector, images, detector.probe.predict(images))
        np.testing.assert_allclose(anew.detach(), scores, **near)

    loaded = reloaded(name, detector, classifier, tmp_path / "saved")
    assert type(loaded) is type(detector)
    # A matrix comes back row by row, which can change the last bit of a product.
    np.testing.assert_allclose(loaded.score(images), scores, rtol=1e-6, atol=1e-6)
    if isinstance(detector, Detailed):
        details = [json.dumps(each.details(images, images)) for each in (loaded, detector)]
        assert details[0] == details[1]

    original = toys.trained(EVERY_METHOD[name].classifier)
    torch.testing.assert_close(classifier.state_dict(), original.state_dict(), rtol=0, atol=0)


def test_a_detector_has_at_most_six_public_members():
    members = {name for name in dir(Detector) if not name.startswith("_")}
    assert len(members | {"probe"}) <= 6


def test_a_record_names_a_tuning_only_if_its_class_is_tuned():
    for name, method in EVERY_METHOD.items():
        is_tuned = issubclass(resolve_name(f"oodrepro.detectors.{method.detector}"), Tunable)
        assert is_tuned == (method.validations != ("none",)), name


@pytest.mark.parametrize("name", ["mahalanobis", "lid", "kd_pu", "dvn", "feature_verifier"])
def test_larger_means_more_in_distribution(name):
    detector = ready(name)[0]
    inside, outside = (
        detector.score(toys.digits("test").images[-60:]),
        detector.score(toys.patches()[-60:]),
    )
    assert (inside[:, None] > outside).mean() > 0.8


@pytest.mark.parametrize("name", ["mahalanobis", "odin_mahalanobis", "dirichlet"])
def test_a_large_set_keeps_no_gradient_signs_and_gets_the_same_scores(name, monkeypatch):
    def scores_and_signs_kept():
        detector, _, images = ready(name)
        if name == "mahalanobis":
            detector.setting = 0.005
        scores, kept = detector.score(images), detector.probe.store._by_set.get(images, {})
        return scores, any(getattr(value, "dtype", None) == torch.int8 for value in kept.values())

    usual, kept = scores_and_signs_kept()
    monkeypatch.setattr("oodrepro.detectors.stepping._MOST_SIGNS_KEPT", 0)
    streamed, still_kept = scores_and_signs_kept()
    assert (kept, still_kept) == (True, False)
    np.testing.assert_allclose(streamed, usual, rtol=1e-6)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", ONE_OF_EACH_CLASS)
def test_a_gpu_gives_the_scores_of_the_cpu(name, tmp_path, monkeypatch):
    # As the jobs and the commands do. The rounding of TF32 drowns a spectrum's faint frequencies.
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    (on_cpu, _, images), (on_gpu, classifier, _) = ready(name), ready(name, torch.device("cuda"))
    loaded = reloaded(name, on_gpu, classifier, tmp_path / "saved")
    for each in (on_gpu, loaded):
        np.testing.assert_allclose(each.score(images), on_cpu.score(images), rtol=0.05, atol=0.05)
