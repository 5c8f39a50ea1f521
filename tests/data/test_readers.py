"""Every official layout, in small, both as its archive and as its extracted folder."""

import hashlib
import pickle
from io import BytesIO

import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.io import savemat

import manual
from oodrepro.core.errors import UserError
from oodrepro.data import limits
from oodrepro.data.archives import Tree
from oodrepro.data.catalogue import SETS
from oodrepro.data.obtain import prepare
from oodrepro.data.readers import official


@pytest.fixture(params=["archive", "extracted"])
def supply(request, tmp_path, pack, make_official):
    def put(name, files):
        if request.param == "extracted":
            pack(tmp_path / name, files)
        else:
            filename = SETS[name].files[0].filename
            make_official(name, filename, pack(tmp_path / name / filename, files).read_bytes())

    return put


@pytest.fixture
def supply_mat(tmp_path, pack, make_official):
    def put(name, filename, arrays):
        savemat(buffer := BytesIO(), arrays)
        pack(tmp_path / name, {filename: buffer.getvalue()})
        make_official(name, filename, buffer.getvalue())

    return put


@pytest.fixture
def read(tmp_path):
    return lambda name, split="test": prepare(name, split, tmp_path, offline=True)


def shades(image_set):
    return image_set.images[:, 0, 0, 0].tolist()


def encoded(image, image_format="PNG", **options):
    image.save(buffer := BytesIO(), image_format, **options)
    return buffer.getvalue()


def random_images(count, side=32):
    return np.random.default_rng(0).integers(0, 256, (count, side, side, 3), np.uint8)


def captions_of(subject, count=10):
    return "".join(f"{subject} {i}\r\n" for i in range(count)).encode()


@pytest.mark.parametrize(("name", "key"), [("cifar10", "labels"), ("cifar100", "fine_labels")])
@pytest.mark.parametrize("split", ["train", "test"])
def test_cifar(supply, read, monkeypatch, name, key, split):
    batches = list(official.BATCHES[name, split])
    images = random_images(len(batches))
    rows = images.transpose(0, 3, 1, 2).reshape(len(batches), 1, -1)
    files = {b: pickle.dumps({"data": rows[i], key: [i]}) for i, b in enumerate(batches)}
    md5s = {batch: hashlib.md5(contents).hexdigest() for batch, contents in files.items()}
    monkeypatch.setitem(official.BATCHES, (name, split), md5s)
    supply(name, {f"{SETS[name].files[0].folder}/{b}": files[b] for b in reversed(batches)})
    result = read(name, split)
    np.testing.assert_array_equal(result.images, images)
    assert result.labels.tolist() == list(range(len(batches)))


def test_cifar_unpickles_only_official_batches(supply, read, monkeypatch):
    monkeypatch.setattr(pickle, "loads", lambda *_, **__: pytest.fail("unpickled"))
    supply("cifar10", {"cifar-10-batches-py/test_batch": pickle.dumps({})})
    with pytest.raises(UserError, match="test_batch is not the official file"):
        read("cifar10")
    with pytest.raises(UserError, match="data_batch_1 is missing"):
        read("cifar10", "train")


def test_svhn_reads_ten_as_zero(supply_mat, read):
    images = random_images(3)
    arrays = {"X": images.transpose(1, 2, 3, 0), "y": np.uint8([[10], [1], [9]])}
    supply_mat("svhn", "test_32x32.mat", arrays)
    result = read("svhn")
    np.testing.assert_array_equal(result.images, images)
    assert result.labels.tolist() == [0, 1, 9]


def test_tinyimagenet(supply, read, picture):
    stripes = np.tile(np.uint8([0, 255]), (64, 32))
    files = {
        "wnids.txt": b"n02\nn01\n",
        "train/n02/images/n02_0.JPEG": picture(20, (64, 64)),
        "train/n01/images/n01_0.JPEG": picture(10, (64, 64), "L"),
        "train/n01/n01_boxes.txt": b"",
        "val/images/val_10.JPEG": picture(40, (64, 64)),
        "val/images/val_2.JPEG": encoded(Image.fromarray(stripes)),
        "val/val_annotations.txt": b"val_2.JPEG\tn02\t0\t0\t9\t9\nval_10.JPEG\tn01\t0\t0\t9\t9\n",
        "test/images/test_0.JPEG": picture(99, (64, 64)),
    }
    supply("tinyimagenet", {f"tiny-imagenet-200/{name}": data for name, data in files.items()})
    train, test = read("tinyimagenet", "train"), read("tinyimagenet")
    assert (shades(train), train.labels.tolist()) == ([10, 20], [0, 1])
    assert (test.images.shape, test.labels.tolist()) == ((2, 32, 32, 3), [1, 0])
    # Antialiasing blends the stripes; nearest-neighbour would keep one of them.
    assert test.images[0, 16, 16, 0] in {127, 128}


def test_smooth_tinyimagenet_is_the_unlabelled_test_set(supply, read, picture):
    stripes = encoded(Image.fromarray(np.tile(np.uint8([0, 255]), (64, 32))))
    files = {"val/images/val_0.JPEG": picture(40, (64, 64)), "test/images/test_0.JPEG": stripes}
    supply("tinyimagenet_smooth", {f"tiny-imagenet-200/{n}": data for n, data in files.items()})
    (image,) = read("tinyimagenet_smooth").images
    assert image.shape == (32, 32, 3)
    assert image[16, 16, 0] in {127, 128}


def test_rebuilt_tinyimagenet_keeps_every_second_pixel(supply, read):
    stripes = encoded(Image.fromarray(np.tile(np.uint8([0, 200]), (64, 32))))
    supply("tinyimagenet_rebuilt", {"tiny-imagenet-200/test/images/test_0.JPEG": stripes})
    np.testing.assert_array_equal(read("tinyimagenet_rebuilt").images, np.full((1, 32, 32, 3), 200))


def test_the_manuals_cut_of_svhn_holds_the_first_official_images(tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3, 3), dtype=np.uint8)
    (tmp_path / "data/svhn").mkdir(parents=True)
    for split in ("train", "test"):
        savemat(tmp_path / f"data/svhn/{split}_32x32.mat", {"X": pixels, "y": [[10], [1], [2]]})
    (code,) = manual.blocks("docs/running.md", "python")
    monkeypatch.chdir(tmp_path)
    exec(code.replace("25_000", "2"), {})
    cut = prepare("svhn", "train", tmp_path / "data", offline=True)
    np.testing.assert_array_equal(cut.images, [pixels[..., 0], pixels[..., 1]])
    assert cut.labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("tinyimagenet_resize", "Imagenet_resize/Imagenet_resize"),
        ("lsun_resize", "LSUN_resize/LSUN_resize"),
        ("isun", "iSUN/iSUN_patches"),
    ],
)
def test_images_come_in_numeric_order_without_system_files(supply, read, picture, name, folder):
    files = {f"{folder}/{i}.jpg": picture(i) for i in (10, 2, 1)}
    litter = ["._1.jpg", ".DS_Store", "Thumbs.db", "__MACOSX/1.jpg", "notes.txt"]
    supply(name, files | {f"{folder}/{file}": b"litter" for file in litter})
    result = read(name)
    assert shades(result) == [1, 2, 10]
    assert result.labels is None


@pytest.mark.parametrize(
    ("name", "folder"), [("tinyimagenet_crop", "Imagenet/test"), ("lsun_crop", "LSUN/test")]
)
def test_crop_sets_lose_their_border(supply, read, name, folder):
    images = random_images(1, side=36)
    supply(name, {f"{folder}/0.png": encoded(Image.fromarray(images[0]))})
    np.testing.assert_array_equal(read(name).images, images[:, 2:34, 2:34])


def test_an_image_of_another_size_is_named(supply, read, picture):
    supply("isun", {"iSUN/iSUN_patches/7.jpeg": picture(0, (64, 64))})
    with pytest.raises(UserError, match=r"7\.jpeg \(64x64"):
        read("isun")


@pytest.mark.parametrize("kept", [4, 1000])
def test_a_broken_image_is_named(supply, read, kept):
    supply(
        "isun", {"iSUN/iSUN_patches/7.png": encoded(Image.fromarray(random_images(1)[0]))[:kept]}
    )
    with pytest.raises(UserError, match=r"Cannot use .*7\.png"):
        read("isun")


def test_a_set_without_images_is_refused(supply, read):
    supply("isun", {"iSUN/iSUN_patches/notes.txt": b""})
    with pytest.raises(UserError, match="holds no images"):
        read("isun")


@pytest.fixture
def birds(supply, picture):
    names = {"002.Auk/Auk_1.jpg": 20, "001.Gull/Gull_1.jpg": 10}
    supply("cub200", {f"CUB_200_2011/images/{n}": picture(s, (90, 70)) for n, s in names.items()})


@pytest.mark.usefixtures("birds")
def test_cub(tmp_path, pack, read):
    texts = {"001.Gull/Gull_1.txt": captions_of("gull"), "002.Auk/Auk_1.txt": captions_of("auk")}
    pack(tmp_path / "cub200/text_c10", texts)
    result = read("cub200", "all")
    assert (shades(result), result.labels.tolist()) == ([10, 20], [0, 1])
    assert (result.images.shape, result.captions.shape) == ((2, 64, 64, 3), (2, 10))
    assert result.captions[:, 9].tolist() == ["gull 9", "auk 9"]


@pytest.mark.usefixtures("birds")
@pytest.mark.parametrize(
    ("auk", "complaint"),
    [
        ({}, r"no <class>/Auk_1\.txt"),
        ({"002.Auk/Auk_1.txt": captions_of("auk", 9)}, r"Auk_1\.txt has 9 captions"),
        ({"002.Auk/Auk_1.txt": captions_of("auk" * 1000)}, "past the limit"),
    ],
)
def test_bad_captions_are_named(tmp_path, pack, read, auk, complaint):
    pack(tmp_path / "cub200/text_c10", {"001.Gull/Gull_1.txt": captions_of("gull"), **auk})
    with pytest.raises(UserError, match=complaint):
        read("cub200", "all")


def test_a_stray_image_is_not_given_a_label(supply, read, picture):
    supply("cub200", {"CUB_200_2011/images/mine.jpg": picture(0)})
    with pytest.raises(UserError, match=r"mine\.jpg is not part of the official set"):
        read("cub200", "all")


def test_flowers_with_and_without_captions(tmp_path, supply, supply_mat, pack, read, picture):
    supply("flowers102", {f"jpg/image_0000{i}.jpg": picture(i, (80, 99)) for i in (3, 1)})
    supply_mat("flowers102", "imagelabels.mat", {"labels": np.uint8([[77, 5, 102]])})
    result = read("flowers102", "all")
    assert (shades(result), result.labels.tolist(), result.captions) == ([1, 3], [76, 101], None)
    texts = {
        "class_00077/image_00001.txt": captions_of("rose"),
        "class_00102/image_00003.txt": captions_of("lily"),
    }
    pack(tmp_path / "flowers102/text_c10", texts)
    assert read("flowers102", "all").captions[:, 0].tolist() == ["rose 0", "lily 0"]


def test_coco_keeps_the_centre_square(supply, read):
    wide = np.zeros((64, 192, 3), np.uint8)
    wide[:, 64:128] = 200
    supply("coco", {"val2017/000000000139.jpg": encoded(Image.fromarray(wide))})
    np.testing.assert_array_equal(read("coco").images, np.full((1, 64, 64, 3), 200))


def test_scenes_in_any_mode_give_the_same_pixels(tmp_path, pack, read):
    grey = Image.fromarray(random_images(1, side=64)[0, ..., 0])
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    files = {f"{mode}.PNG": encoded(grey.convert(mode)) for mode in ("L", "P", "RGB", "RGBA")}
    files["église/cmyk.tif"] = encoded(grey.convert("CMYK"), "TIFF")
    files["deep.png"] = encoded(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257))
    files["turned.png"] = encoded(grey.rotate(90), exif=exif)
    pack(tmp_path / "lsun", files)
    np.testing.assert_array_equal(read("lsun").images, [np.asarray(grey.convert("RGB"))] * 7)


def test_small_scenes_are_refused(tmp_path, pack, read, picture):
    pack(tmp_path / "lsun", {"0.png": picture(0)})
    with pytest.raises(UserError, match="smaller than 64x64"):
        read("lsun")


@pytest.mark.parametrize(
    "limit", ["MAX_FILES", "MAX_MEMBER_BYTES", "MAX_UNPACKED_BYTES", "MAX_IMAGE_PIXELS"]
)
def test_limits(supply, read, picture, monkeypatch, limit, request):
    supply("coco", {f"val2017/{i}.jpg": picture(i) for i in range(2)})
    monkeypatch.setattr(limits, limit, 1)
    if (request.node.callspec.params["supply"], limit) == ("extracted", "MAX_UNPACKED_BYTES"):
        # A folder unpacks nothing, and one of real photographs soon passes this limit.
        assert len(read("coco")) == 2
        return
    with pytest.raises(UserError, match="past the limit of 1 "):
        read("coco")


@pytest.mark.parametrize("filename", ["set.zip", "set.tar.gz"])
def test_a_truncated_archive_is_named(tmp_path, pack, filename):
    path = pack(tmp_path / filename, {"a": random_images(9).tobytes()})
    path.write_bytes(path.read_bytes()[:10_000])
    with pytest.raises(UserError, match=f"{filename} is damaged"):
        Tree(path).read_one("a")
