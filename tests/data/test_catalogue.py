import subprocess
import sys

import pytest
from torchvision.datasets import CIFAR10, CIFAR100, SVHN, Flowers102

from oodrepro.core.errors import UserError
from oodrepro.data.catalogue import (
    SETS,
    TOY_IN_DIST,
    TOY_NEGATIVES,
    data_set,
    evaluation_split,
    stand_ins,
)
from oodrepro.data.readers.official import BATCHES


def addresses(name):
    return [(file.url, file.md5) for file in SETS[name].files]


@pytest.mark.parametrize(("name", "theirs"), [("cifar10", CIFAR10), ("cifar100", CIFAR100)])
def test_cifar_is_torchvisions(name, theirs):
    assert addresses(name) == [(theirs.url, theirs.tgz_md5)]
    assert SETS[name].files[0].folder == theirs.base_folder
    assert list(map(list, BATCHES[name, "train"].items())) == theirs.train_list
    assert list(map(list, BATCHES[name, "test"].items())) == theirs.test_list


def test_svhn_is_torchvisions():
    theirs = [SVHN.split_list[file.split] for file in SETS["svhn"].files]
    assert addresses("svhn") == [(url, md5) for url, _, md5 in theirs]


def test_flowers_are_torchvisions():
    theirs = [Flowers102._file_dict[key] for key in ("image", "label")]
    prefix = Flowers102._download_url_prefix
    assert addresses("flowers102") == [(prefix + filename, md5) for filename, md5 in theirs]


def test_every_real_set_has_a_toy_of_its_side():
    assert set(TOY_NEGATIVES) == {name for name, entry in SETS.items() if not entry.generated}
    for real, toy in [*TOY_IN_DIST.items(), *TOY_NEGATIVES.items()]:
        assert SETS[toy].toy
        assert SETS[toy].side == SETS[real].side


def test_the_main_negatives_stay_distinct_as_toys():
    assert len({TOY_NEGATIVES[n] for n in ("svhn", "tinyimagenet_resize", "lsun_resize")}) == 3


def test_stand_ins():
    assert stand_ins("tinyimagenet_resize") == ["tinyimagenet_rebuilt"]
    assert stand_ins("cifar10") == []


def test_evaluation_split():
    assert [evaluation_split(n) for n in ("svhn", "cub200", "coco")] == ["test", "all", "test"]
    assert evaluation_split("a_users_own") == "test"
    with pytest.raises(UserError, match="Did you mean 'isun'"):
        data_set("iSUN")


def test_planning_imports_nothing_heavy():
    code = "import sys, oodrepro.data.sources; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "scipy", "matplotlib"} & set(loaded)
