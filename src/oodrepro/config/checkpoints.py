"""The six classifiers that Lee et al. (2018) released, which DVN's baseline rows come from."""

from pathlib import Path

# Test accuracy as they publish it, by data set and backbone.
ACCURACY = {
    ("cifar10", "densenet100"): 95.19,
    ("cifar100", "densenet100"): 77.63,
    ("svhn", "densenet100"): 96.38,
    ("cifar10", "resnet34"): 93.67,
    ("cifar100", "resnet34"): 78.34,
    ("svhn", "resnet34"): 96.68,
}

# The mean and the deviation of each colour, in [0, 1] pixel units, whatever the data set.
COLOURS = {
    "densenet100": ((125.3 / 255, 123.0 / 255, 113.9 / 255), (63.0 / 255, 62.1 / 255, 66.7 / 255)),
    "resnet34": ((0.4914, 0.4822, 0.4465), (0.2023, 0.1994, 0.2010)),
}

# The SHA-256 of the copies of the DenseNets that the committed results were measured on. They come
# from the repository tyarok9/AE_Detection_Multi_step_Gaussian_Noises, and not from the authors.
THIRD_PARTY_COPIES = (
    "f36186bcc441433ffb83e412c16db30ebc19c67eb48be4cde97c1ca9bc2ca115",
    "44ed94cd1c3a2b7cb9bb507d0312e78d7de86b010c3322ea4f3da895c5153907",
    "a10b4ada687f514bb1ac1544738d4b11a28167b82f444c3765854ba88d6c84e4",
)

_FAMILIES = {"densenet100": "densenet", "resnet34": "resnet"}
# The authors' README has the first of each, and other copies of it the second.
_SHARES = {
    "densenet_cifar10.pth": ("pnbvr16gnpyr1zg", "mqove8o9ukfn1ms"),
    "densenet_cifar100.pth": ("7ur9qo81u30od36", "nosj8oblv3y8tbf"),
    "densenet_svhn.pth": ("9ol1h2tb3xjdpp1",),
    "resnet_cifar10.pth": ("ynidbn7n7ccadog",),
    "resnet_cifar100.pth": ("yzfzf4bwqe4du6w",),
    "resnet_svhn.pth": ("uvgpgy9pu7s9ps2",),
}


def checkpoint_name(in_dist: str, backbone: str) -> str:
    return f"{_FAMILIES[backbone]}_{in_dist}.pth"


def checkpoint_path(name: str, data_dir: Path) -> Path:
    return data_dir / "checkpoints" / name


def checkpoint_urls(name: str) -> list[str]:
    return [f"https://www.dropbox.com/s/raw/{share}/{name}" for share in _SHARES[name]]


def how_to_get_checkpoint(name: str, data_dir: Path) -> str:
    urls = " or ".join(checkpoint_urls(name))
    return f"Download {urls} into {checkpoint_path(name, data_dir).parent}."
