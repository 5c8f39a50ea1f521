"""What a saved detector does not depend on. The contract has the round trip of each."""

from pathlib import Path

import pytest

import oodrepro
from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.config.feature_verifier import WEIGHTS
from past import inputs

FORMAT_1 = Path(__file__).parents[1] / "past/format1/verifiers/feature_verifier_blackbox"


def verdicts(path):
    return oodrepro.Verifier(path, device="cpu").check(*inputs.judged())


@pytest.mark.slow
def test_a_saved_verifier_ignores_later_retuning(tmp_path, monkeypatch):
    def fitted(name):
        oodrepro.fit(
            tmp_path / "train.npz",
            tmp_path / name,
            method="feature_verifier_blackbox",
            epochs=1,
            device="cpu",
        )
        return tmp_path / name

    inputs.write_sets(tmp_path)
    before = {path: verdicts(path) for path in (FORMAT_1, fitted("before"))}
    monkeypatch.setitem(WEIGHTS, "label", 1)
    monkeypatch.setattr("oodrepro.detectors.feature_verifier.POWER", -1)
    assert {path: verdicts(path) for path in before} == before
    assert verdicts(fitted("after")) != before[tmp_path / "before"]


def test_the_addresses_in_a_file_of_format_1_are_not_followed(tmp_path):
    header, tensors = load_tensors(FORMAT_1, "verifier")
    spec = header["verifier"]["spec"]
    spec["detector"] = spec["verifier"]["objective"] = "oodrepro.training.moved:Away"
    save_tensors(tmp_path / "moved", "verifier", header, tensors)
    assert verdicts(tmp_path / "moved") == verdicts(FORMAT_1)


@pytest.mark.parametrize("missing", ["fitted.reference", "fitted.spectrum.means"])
def test_a_file_that_lacks_a_tensor_is_refused(tmp_path, missing):
    header, tensors = load_tensors(FORMAT_1, "verifier")
    del tensors[missing]
    save_tensors(tmp_path / "cut", "verifier", header, tensors)
    with pytest.raises(oodrepro.UserError, match="not a valid guard"):
        oodrepro.Verifier(tmp_path / "cut")
