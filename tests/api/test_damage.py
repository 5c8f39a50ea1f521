"""A damaged file is refused, with a checksum or without one."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from oodrepro import UserError, Verifier
from oodrepro.compute.tensor_files import load_tensors, save_tensors
from oodrepro.core.storage import DamagedFileError, load_arrays, save_arrays
from oodrepro.formats.weights import load_network
from past import inputs

PAST = Path(__file__).parents[1] / "past/format1"
FORMAT_1 = PAST / "verifiers/feature_verifier_blackbox"
FILLS = (bytes(4096), b"\xff" * 4096, b"A" * 4096, np.random.default_rng(0).bytes(4096))


def overwritten(whole, places=3):
    half = len(whole) // 2
    yield whole[:half].ljust(len(whole), b"\0")
    first_tensor = 8 + int.from_bytes(whole[:8], "little")
    for start in np.linspace(first_tensor, len(whole) - 4096, places).astype(int):
        yield from (whole[:start] + fill + whole[start + 4096 :] for fill in FILLS)


def changed(whole, position):
    return whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]


@pytest.mark.parametrize("sealed", [False, True])
@pytest.mark.parametrize("name", ["feature_verifier_blackbox", "dvn", "dvn_glow"])
def test_an_overwritten_verifier_is_refused(tmp_path, name, sealed):
    path, source = tmp_path / "v", PAST / "verifiers" / name
    if sealed:
        save_tensors(path, "verifier", *load_tensors(source, "verifier"))
    for contents in overwritten((path if sealed else source).read_bytes(), 6):
        path.write_bytes(contents)
        with pytest.raises(UserError, match="not a valid guard"):
            Verifier(path)


@pytest.mark.parametrize("name", ["fitted.reference", "fitted.spectrum.means", "fitted.label.tail"])
def test_a_file_without_a_checksum_must_make_sense(tmp_path, name):
    header, tensors = load_tensors(FORMAT_1, "verifier")
    sound, metadata = tensors[name], {"header": json.dumps({"format": 1, **header})}
    for damaged in (sound * torch.nan, sound.long(), sound[..., :0], sound * 0):
        save_file(tensors | {name: damaged}, tmp_path / "v", metadata)
        with pytest.raises(UserError, match="not a valid guard"):
            Verifier(tmp_path / "v")


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"spectrum\\", b"spectrun\\"), (b'\\": 0.95', b'\\": 9.95'), (b'{\\"format', b'[\\"format')],
)
def test_a_changed_header_without_a_checksum_gives_a_short_error(tmp_path, old, new):
    (tmp_path / "v").write_bytes(FORMAT_1.read_bytes().replace(old, new))
    with pytest.raises(UserError, match="not a valid guard"):
        Verifier(tmp_path / "v")


def test_overwritten_weights_without_a_checksum_are_refused(tmp_path):
    for contents in overwritten(next(PAST.glob("weights/cross_entropy*")).read_bytes()):
        (tmp_path / "w").write_bytes(contents)
        with pytest.raises(DamagedFileError):
            load_network(tmp_path / "w", torch.device("cpu"))


@pytest.mark.parametrize("kind", ["weights", "checkpoint"])
def test_no_changed_byte_changes_new_weights_unseen(tmp_path, kind):
    save_tensors(path := tmp_path / "w", kind, {"key": "a"}, {"weight": (weight := torch.rand(3))})
    whole = path.read_bytes()
    for position in range(len(whole)):
        path.write_bytes(changed(whole, position))
        try:
            header, tensors = load_tensors(path, kind)
        except DamagedFileError:
            continue
        # The change hit the checksum's own name.
        assert header["key"] == "a"
        assert torch.equal(tensors["weight"], weight)


def test_no_changed_byte_changes_stored_arrays_unseen(tmp_path):
    arrays = {"long": np.arange(1100.0), "short": np.arange(5)}
    save_arrays(path := tmp_path / "a.npz", "measurement", {"key": 1}, arrays)
    whole = path.read_bytes()
    for position in (*range(0, 450, 2), *range(len(whole) - 200, len(whole))):
        path.write_bytes(changed(whole, position))
        try:
            found = load_arrays(path, "measurement")
        except DamagedFileError:
            continue
        np.testing.assert_equal(found, ({"key": 1}, arrays))


def test_a_score_that_is_not_finite_is_never_accepted(monkeypatch):
    verifier, scores = Verifier(FORMAT_1), np.array([np.nan, np.inf, -np.inf])
    monkeypatch.setattr(verifier.guard.detector, "verify", lambda pairs: scores)
    verdicts = verifier.check(inputs.strange(3))
    assert {(v.accepted, v.p_value, v.reason) for v in verdicts} == {(False, 0, "no score")}
