"""Every image set: its official size and where it comes from."""

from dataclasses import dataclass

from oodrepro.core.cells import BENCHMARK_SIDE
from oodrepro.core.errors import UserError, unknown

CAPTIONS_PER_IMAGE = 10
NO_OFFICIAL_SIZE = 0


@dataclass(frozen=True)
class OfficialFile:
    """One file as its authors publish it."""

    url: str
    # None where the authors publish none, and whoever reads the file must judge it.
    md5: str | None
    # For an archive, the folder inside it that we read. An extracted copy is found by this path.
    folder: str | None = None
    # None where every split needs the file.
    split: str | None = None

    @property
    def filename(self) -> str:
        return self.url.rpartition("/")[2]


@dataclass(frozen=True)
class DataSet:
    """A set that is not `generated` and has no official `files` must be put in `data_dir`."""

    name: str
    title: str
    # A split with fewer images than this is partial.
    sizes: dict[str, int]
    # A set of caption verification, in-distribution or not. No classifier is tested on it.
    for_captions: bool = False
    classes: int = 0
    captioned: bool = False
    toy: bool = False
    stands_in_for: str | None = None
    generated: bool = False
    files: tuple[OfficialFile, ...] = ()
    # Where torchvision keeps the files, if not directly in its root.
    torchvision_folder: str = ""
    # A page from which the user fetches the captions by hand.
    captions_url: str | None = None

    @property
    def side(self) -> int:
        return 64 if self.for_captions else BENCHMARK_SIDE

    @property
    def labelled(self) -> bool:
        return self.classes > 0


_CIFAR = "https://www.cs.toronto.edu/~kriz"
_SVHN = "http://ufldl.stanford.edu/housenumbers"
_FLOWERS = "https://www.robots.ox.ac.uk/~vgg/data/flowers/102"
_DRIVE = "https://drive.google.com/open?id="
_TINY_IMAGENET = OfficialFile(
    "http://cs231n.stanford.edu/tiny-imagenet-200.zip",
    "90528d7ca1a48142e341f4ef8d21d0de",
    folder="tiny-imagenet-200",
)


def _from_odin(name: str, title: str, size: int, *, key: str, md5: str, folder: str) -> DataSet:
    url = f"https://www.dropbox.com/s/raw/{key}/{folder.partition('/')[0]}.tar.gz"
    return DataSet(name, title, {"test": size}, files=(OfficialFile(url, md5, folder),))


def _toy_patches(subject: str) -> list[DataSet]:
    name, title = f"{subject}_patches", f"{subject.capitalize()} patches"
    return [
        DataSet(name, title, {"test": 300}, toy=True, generated=True),
        DataSet(f"{name}_64", title, {"test": 300}, for_captions=True, toy=True, generated=True),
    ]


_LABELLED = [
    DataSet(
        "cifar10",
        "CIFAR-10",
        {"train": 50_000, "test": 10_000},
        classes=10,
        files=(
            OfficialFile(
                f"{_CIFAR}/cifar-10-python.tar.gz",
                "c58f30108f718f92721af3b95e74349a",
                folder="cifar-10-batches-py",
            ),
        ),
    ),
    DataSet(
        "cifar100",
        "CIFAR-100",
        {"train": 50_000, "test": 10_000},
        classes=100,
        files=(
            OfficialFile(
                f"{_CIFAR}/cifar-100-python.tar.gz",
                "eb9058c3a382ffc7106e4002c42a8d85",
                folder="cifar-100-python",
            ),
        ),
    ),
    DataSet(
        "svhn",
        "SVHN",
        {"train": 73_257, "test": 26_032},
        classes=10,
        files=(
            OfficialFile(
                f"{_SVHN}/train_32x32.mat", "e26dedcc434d2e4c54c9b2d4a06d8373", split="train"
            ),
            OfficialFile(
                f"{_SVHN}/test_32x32.mat", "eb5a983be6a315427106f1b164d9cef3", split="test"
            ),
        ),
    ),
    DataSet(
        "tinyimagenet",
        "Tiny-ImageNet",
        {"train": 100_000, "test": 10_000},
        classes=200,
        files=(_TINY_IMAGENET,),
    ),
]

_NEGATIVES = [
    _from_odin(
        "tinyimagenet_resize",
        "Tiny-ImageNet (resize)",
        10_000,
        key="kp3my3412u5k9rl",
        md5="0f9ff11d45babf2eff5fe12281d1ac31",
        folder="Imagenet_resize/Imagenet_resize",
    ),
    _from_odin(
        "tinyimagenet_crop",
        "Tiny-ImageNet (crop)",
        10_000,
        key="avgm2u562itwpkl",
        md5="7c0827e4246c3718a5ee076e999e52e5",
        folder="Imagenet/test",
    ),
    _from_odin(
        "lsun_resize",
        "LSUN (resize)",
        10_000,
        key="moqh2wh8696c3yl",
        md5="278b7b31c8cb7e804a1465a8ce03a2dc",
        folder="LSUN_resize/LSUN_resize",
    ),
    _from_odin(
        "lsun_crop",
        "LSUN (crop)",
        10_000,
        key="fhtsw1m3qxlwj6h",
        md5="458a0a0ab8e5f1cb4516d7400568e460",
        folder="LSUN/test",
    ),
    _from_odin(
        "isun",
        "iSUN",
        8_925,
        key="ssz7qxfqae0cca5",
        md5="be77b0f2c26fda898afac5f99645ee70",
        folder="iSUN/iSUN_patches",
    ),
    DataSet("gaussian_noise", "Gaussian noise", {"test": 10_000}, generated=True),
    DataSet("uniform_noise", "Uniform noise", {"test": 10_000}, generated=True),
    DataSet(
        "tinyimagenet_rebuilt",
        "Tiny-ImageNet (rebuilt)",
        {"test": 10_000},
        stands_in_for="tinyimagenet_resize",
        files=(_TINY_IMAGENET,),
    ),
    DataSet(
        "tinyimagenet_smooth",
        "Tiny-ImageNet (smooth)",
        {"test": 2_500},
        files=(_TINY_IMAGENET,),
    ),
]

_CAPTIONING = [
    DataSet(
        "cub200",
        "CUB-200",
        {"all": 11_788},
        for_captions=True,
        classes=200,
        captioned=True,
        files=(
            OfficialFile(
                "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz",
                "97eceeb196236b17998738112f37df78",
                folder="CUB_200_2011/images",
            ),
        ),
        captions_url=f"{_DRIVE}0B0ywwgffWnLLZW9uVHNjb2JmNlE&resourcekey=0-8y2UVmBHAlG26HafWYNoFQ",
    ),
    DataSet(
        "flowers102",
        "Flowers-102",
        {"all": 8_189},
        for_captions=True,
        classes=102,
        captioned=True,
        files=(
            OfficialFile(
                f"{_FLOWERS}/102flowers.tgz", "52808999861908f626f3c1f4e79d11fa", folder="jpg"
            ),
            OfficialFile(f"{_FLOWERS}/imagelabels.mat", "e0620be6f572b9609742df49c70aed4d"),
        ),
        torchvision_folder="flowers-102",
        captions_url=f"{_DRIVE}0B0ywwgffWnLLcms2WWJQRFNSWXM&resourcekey=0-Av8zFbeDDvNcF1sSjDR32w",
    ),
    DataSet(
        "coco",
        "COCO",
        {"test": 5_000},
        for_captions=True,
        files=(
            OfficialFile(
                "http://images.cocodataset.org/zips/val2017.zip",
                "442b8da7639aecaf257c1dceb8ba8c80",
                folder="val2017",
            ),
        ),
    ),
    DataSet("lsun", "LSUN", {"test": NO_OFFICIAL_SIZE}, for_captions=True),
]

_TOYS = [
    DataSet(
        "digits",
        "Digits",
        {"train": 1_200, "test": 597},
        classes=10,
        toy=True,
        generated=True,
    ),
    DataSet(
        "captioned_digits",
        "Captioned digits",
        {"all": 1_797},
        for_captions=True,
        classes=10,
        captioned=True,
        toy=True,
        generated=True,
    ),
    *_toy_patches("pagoda"),
    *_toy_patches("flower"),
    *_toy_patches("portrait"),
]

SETS = {entry.name: entry for entry in (*_LABELLED, *_NEGATIVES, *_CAPTIONING, *_TOYS)}

# The fingerprints of two of ODIN's sets, as read from the copies in the repository
# HunterEWilde-QUT/deep_Mahalanobis_detector_mod. Their archives were packed again.
COPIED_SETS = {"lsun_resize": "65aebeaa1902", "tinyimagenet_resize": "f189af5df500"}
# Pixels that were given under a set's name, and are known not to be that set.
STAND_IN_COPIES = {("coco", "6d8a50ccf6c7"): "COCO's 2014 validation images, squashed to a square"}

# What the demo runs in place of each of the papers' sets.
TOY_IN_DIST = {
    "cifar10": "digits",
    "cifar100": "digits",
    "svhn": "digits",
    "tinyimagenet": "digits",
    "cub200": "captioned_digits",
    "flowers102": "captioned_digits",
}
TOY_NEGATIVES = {
    "cifar10": "portrait_patches",
    "cifar100": "portrait_patches",
    "svhn": "portrait_patches",
    "isun": "portrait_patches",
    "tinyimagenet": "flower_patches",
    "tinyimagenet_resize": "flower_patches",
    "tinyimagenet_crop": "flower_patches",
    "tinyimagenet_rebuilt": "flower_patches",
    "tinyimagenet_smooth": "flower_patches",
    "lsun_resize": "pagoda_patches",
    "lsun_crop": "pagoda_patches",
    "cub200": "flower_patches_64",
    "flowers102": "flower_patches_64",
    "coco": "portrait_patches_64",
    "lsun": "pagoda_patches_64",
}


def data_set(name: str) -> DataSet:
    if name not in SETS:
        raise UserError(unknown("image set", name, SETS))
    return SETS[name]


def is_captioned(name: str) -> bool:
    """Such a set has one split. A user's own sets are not listed here, and have no captions."""
    return name in SETS and SETS[name].captioned


def training_split(name: str) -> str:
    return "all" if is_captioned(name) else "train"


def evaluation_split(name: str) -> str:
    """The split that serves when the set is the negative."""
    return "all" if is_captioned(name) else "test"


def stand_ins(name: str) -> list[str]:
    """The real sets that can take this one's place, as a declared deviation."""
    return [entry.name for entry in SETS.values() if entry.stands_in_for == name]
