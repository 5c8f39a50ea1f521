"""The same picture gives the same pixels, whatever its depth and the order of its axes."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import oodrepro
from oodrepro import UserError, Verifier
from oodrepro.data.collection import Collection
from oodrepro.measurements import load_measurements
from own_files import verified
from past import inputs

FORMAT_1 = Path(__file__).parents[1] / "past/format1/verifiers/feature_verifier_blackbox"
COLOUR = np.random.default_rng(0).integers(0, 256, (4, 9, 10, 3), np.uint8)
# A dark image shows whether each is stretched by itself.
COLOUR[0] //= 20
GREY = COLOUR[..., :1].repeat(3, -1)


def deepened(images, bits):
    """With the low bits set, so that a byte in the wrong place shows."""
    return images.astype(np.uint16) << (bits - 8) | (1 << (bits - 8)) - 1


def read(path):
    return np.stack(list(Collection(path).images()))


def png(image, colour_type=2):
    """Pillow writes no colour in 16 bits. Each byte is stored less that of the pixel before."""

    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    pixels = image.astype(">u2").view(np.uint8)
    rows = b"".join(b"\1" + row.tobytes() for row in np.diff(pixels, 1, 1, np.uint8(0)))
    head = struct.pack(">IIBBxxx", image.shape[1], image.shape[0], 16, colour_type)
    parts = chunk(b"IHDR", head), chunk(b"IDAT", zlib.compress(rows)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(parts)


def tiff(image, order="<", deflate=False, planes=1):
    body = image.astype(f"{order}u2").tobytes()
    body = zlib.compress(body) if deflate else body
    tags = {256: image.shape[1], 257: image.shape[0], 258: 16, 259: 8 if deflate else 1, 262: 2}
    tags |= {273: 8 + 2 + 9 * 12 + 4, 277: 3, 279: len(body), 284: planes}
    entries = b"".join(struct.pack(f"{order}HHIHxx", tag, 3, 1, tags[tag]) for tag in tags)
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(tags))
    return head + entries + bytes(4) + body


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm", "float.tiff"])
def test_grey_files_keep_their_depth(tmp_path, bits, suffix):
    for index, image in enumerate(GREY[..., 0]):
        values = np.float32(image / 255 * (2**bits - 1)) if "." in suffix else deepened(image, bits)
        Image.fromarray(values).save(tmp_path / f"{index}.{suffix}")
    np.testing.assert_array_equal(read(tmp_path), GREY)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize(
    ("suffix", "encode", "expected"),
    [
        ("png", png, COLOUR),
        ("png", lambda image: png(image[..., [0, 1, 2, 0]].copy(), 6), COLOUR),
        ("png", lambda image: png(image[..., :2].copy(), 4), GREY),
        ("tif", tiff, COLOUR),
        ("tif", lambda image: tiff(image, ">"), COLOUR),
        ("tif", lambda image: tiff(image, ">", deflate=True), COLOUR),
        ("ppm", lambda image: b"P6 10 9 65535\n" + image.astype(">u2").tobytes(), COLOUR),
    ],
)
def test_colour_files_keep_their_depth(tmp_path, bits, suffix, encode, expected):
    for index, image in enumerate(deepened(COLOUR, bits)):
        (tmp_path / f"{index}.{suffix}").write_bytes(encode(image))
    np.testing.assert_array_equal(read(tmp_path), expected)


def test_what_would_be_misread_is_refused(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(COLOUR[1], planes=2))
    with pytest.raises(UserError, match="separate planes"):
        read(tmp_path / "a.tif")
    hot = deepened(COLOUR, 10)
    hot[2, 0, 0] = 65535
    for x, message in [
        (hot, "image 2 of .* reaches 65535"),
        (COLOUR / 64 - 2, "before any normalisation"),
        (COLOUR / 64, "almost black"),
        (COLOUR.astype(int) << 16, r"outside \[0, 65535\]"),
        (COLOUR.astype(str), "array of numbers"),
        (COLOUR[..., 0], "four grey images, or one with four channels"),
        (COLOUR[1, ..., :2], "has the shape"),
        (COLOUR.transpose(1, 2, 3, 0), "has the shape"),
        (COLOUR.reshape(4, -1), "has the shape"),
    ]:
        np.savez(tmp_path / "a.npz", x=x)
        with pytest.raises(UserError, match=message):
            read(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"x": deepened(COLOUR, 12)}, COLOUR),
        ({"x": deepened(COLOUR, 14).astype(">u2")}, COLOUR),
        ({"x": COLOUR.astype(int)}, COLOUR),
        ({"x": COLOUR / 255}, COLOUR),
        ({"x": COLOUR.astype(np.float16)}, COLOUR),
        ({"x": COLOUR > 99}, 255 * (COLOUR > 99)),
        ({"x": COLOUR[1]}, COLOUR[1:2]),
        ({"x": COLOUR[1].transpose(2, 0, 1)}, COLOUR[1:2]),
        ({"x": np.asfortranarray(COLOUR[1].transpose(2, 0, 1))}, COLOUR[1:2]),
        ({"x": COLOUR.transpose(0, 3, 1, 2)}, COLOUR),
        ({"x": COLOUR[..., [0, 1, 2, 0]]}, COLOUR),
        ({"x": COLOUR[1, ..., :1]}, GREY[1:2]),
        ({"x": COLOUR[:, None, ..., 0]}, GREY),
        ({"x": COLOUR[:2, ..., 0]}, GREY[:2]),
        ({"x": COLOUR[:3, ..., 0], "y": [0, 1, 2]}, GREY[:3]),
        ({"x": COLOUR[..., 0], "y": [0, 1, 2, 3]}, GREY),
    ],
)
def test_arrays_in_every_form(tmp_path, arrays, expected):
    np.savez(tmp_path / "a.npz", **arrays)
    np.testing.assert_array_equal(read(tmp_path / "a.npz"), expected)
    assert Collection(tmp_path / "a.npz").usual_shape() == (9, 10)


def test_labels_settle_what_an_array_in_memory_holds():
    check, planes = Verifier(FORMAT_1).check, COLOUR[1].transpose(2, 0, 1)
    assert check(planes) == check(COLOUR[1])
    assert check(planes, [0, 1, 2]) == check(list(planes), [0, 1, 2])
    with pytest.raises(UserError, match="four grey images"):
        check(GREY[..., 0])


@pytest.mark.slow
def test_a_verifier_keeps_the_depth_that_it_was_fitted_on(tmp_path):
    (images, labels), new = inputs.labelled("train", 90), inputs.labelled("new", 20)[0]
    new[0] //= 20
    for name, x in (("8", images), ("12", deepened(images, 12))):
        np.savez(tmp_path / f"{name}.npz", x=x, y=labels)
        oodrepro.fit(
            tmp_path / f"{name}.npz", tmp_path / name, method="feature_verifier_blackbox", epochs=2
        )
    shallow, deep = Verifier(tmp_path / "8"), Verifier(tmp_path / "12")
    assert deep.check(deepened(new, 12)) == deep.check(new / 255) == shallow.check(new)
    (tmp_path / "dark.png").write_bytes(png(deepened(new[0], 12)))
    assert deep.check(Image.open(tmp_path / "dark.png")) == shallow.check(new[0])
    alone = verified(tmp_path / "12", tmp_path / "dark.png").score[0]
    assert alone == pytest.approx(shallow.check(new[0])[0].score, abs=1e-4)
    assert not any(verdict.accepted for verdict in deep.check(deepened(inputs.strange(10), 12)))

    assert "outside [0, 4095]" in deep.check(deepened(new[1], 16))[0].reason
    assert "only 12 of its 16 bits" in shallow.check(deepened(new[1], 12))[0].reason
    np.savez(good := tmp_path / "good.npz", x=deepened(new, 14))
    with pytest.raises(UserError, match="values above 4095"):
        oodrepro.calibrate(tmp_path / "12", good, tmp_path / "v")
    oodrepro.calibrate(tmp_path / "8", good, tmp_path / "v")
    calibrated = Verifier(tmp_path / "v")
    assert calibrated.check(deepened(new, 14)) == calibrated.check(new)


@pytest.mark.slow
def test_evaluate_reads_every_set_at_the_training_depth(tmp_path):
    sets = {"train": inputs.labelled("train", 90), "id": inputs.labelled("id", 60)}
    sets["ood"] = dark = inputs.strange(20) // 8, np.zeros(20, int)
    for name, (x, y) in sets.items():
        np.savez(tmp_path / f"{name}.npz", x=deepened(x, 12), y=y)
    paths, model = {name: tmp_path / f"{name}.npz" for name in sets}, inputs.model()
    oodrepro.evaluate(model, **paths, out=tmp_path / "out", methods=["energy"], attacks=[])
    check = Verifier(tmp_path / "out/verifiers/energy", model).check
    assert check(deepened(dark[0], 12)) == (verdicts := check(dark[0]))
    measured = load_measurements(tmp_path / "out")
    [found] = (m.detection.negative for m in measured if m.description.cell.negative == "ood")
    assert sorted(found) == pytest.approx(sorted(v.score for v in verdicts), abs=1e-2)
