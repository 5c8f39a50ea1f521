"""Which edits to a user's classifier and detector cost their measurements."""

import shutil
from pathlib import Path

import pytest
import torch
import yaml

import toys
from oodrepro.config.specs import ScoringSpec
from oodrepro.core.code_keys import code_key
from oodrepro.core.errors import UserError
from oodrepro.workflow.classifiers import load_model
from own_files import photographs, save_folders
from runs import perform, planned, specs

RELEASED = toys.REPOSITORY / "tests/past/format2/benchmark"
EVERYTHING = {"cross_entropy", "msp", "nearest_mean"}
FROM_A_FILE = """
import torch
from net import load as build


def load():
    network = build()
    network.load_state_dict(torch.load("weights.pt"))
    return lambda images: network(images - 0.0)
"""


@pytest.fixture(autouse=True)
def _users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "mine"))
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(".")


def plan(model="net.py:load", **changes):
    config = yaml.safe_load(Path("config.yaml").read_text()) | {"replace": True} | changes
    config["splits"] = {"held_out": 100, "validation": 40, "test": 120}
    config["own"]["classifiers"]["my_net"] = model
    return planned(toys.settings(**config), "compare")


def pending(*model):
    return {cell.method for spec in specs(plan(*model), ScoringSpec) for cell in spec.cells}


def edit(file, old, new):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))


def save_weights(scale):
    names = {}
    exec(Path("net.py").read_text(), names)
    torch.save({k: scale * v for k, v in names["load"]().state_dict().items()}, "weights.pt")


def test_what_the_second_release_measured_stays_until_a_file_is_edited():
    shutil.copytree("measurements", "results/demo/measurements")
    assert not pending()
    edit("detector.py", "amin", "amax")
    assert pending() == {"nearest_mean"}
    edit("net.py", "ReLU", "Tanh")
    assert pending() == EVERYTHING


def test_a_classifier_is_known_by_its_weights_and_by_what_it_computes():
    Path("saved.py").write_text(FROM_A_FILE)
    save_weights(1)
    perform(first := plan("saved.py:load"))
    edit("saved.py", "def load():", "# A note.\ndef load():\n    print('loading')")
    shutil.copy("saved.py", "renamed.py")
    assert pending("saved.py:load") == pending("renamed.py:load") == set()
    edit("renamed.py", "0.0", "0.5")
    assert pending("renamed.py:load") == EVERYTHING
    save_weights(1.1)
    with pytest.raises(UserError, match=r"replace 3 .*has weights \w+, where this run has"):
        plan("saved.py:load", replace=False)
    with pytest.raises(UserError, match="changed since this run began"):
        load_model(specs(first, ScoringSpec)[0].classifier, first.layout, toys.CPU)
    perform(plan("saved.py:load"))
    assert not pending("saved.py:load")


CODE = """
import math
from helper import scale

LIMIT = 3


def clipped(x):
    return min(x, LIMIT)


def plot():
    return math.pi


class Mine:
    def score(self, x):
        return scale(clipped(x))
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("mine.py", "class Mine:", '# A note.\nclass Mine:\n    """Words."""\n', False),
        ("mine.py", "math.pi", "math.e", False),
        ("mine.py", "import math", "import math, os\nOTHER = 1", False),
        ("mine.py", "LIMIT = 3", "LIMIT = 3\nif __name__ == '__main__':\n    plot()", False),
        ("helper.py", "2 * x", "2*x  # Doubled.", False),
        ("mine.py", "scale(clipped(x))", "clipped(x)", True),
        ("mine.py", "min(", "max(", True),
        ("mine.py", "LIMIT = 3", "LIMIT = 4", True),
        ("mine.py", "LIMIT = 3", "LIMIT = 3\nLIMIT += 1", True),
        ("mine.py", "clipped(x))\n", "clipped(x))\nMine.reads = 'hidden'\n", True),
        ("helper.py", "2 * x", "3 * x", True),
    ],
)
@pytest.mark.parametrize("address", ["mine.py:Mine", "mine:Mine"])
def test_a_detector_is_known_by_the_code_that_it_uses(address, file, old, new, counts):
    Path("mine.py").write_text(CODE)
    Path("helper.py").write_text("def scale(x):\n    return 2 * x\n")
    before = code_key(address)
    edit(file, old, new)
    assert (code_key(address) != before) == counts


def test_a_folder_is_compared_though_its_prepared_images_are_gone():
    save_folders(Path("photos"), photographs(24))
    config = {"methods": "msp", "negatives": "photos"}
    own = {"negatives": {"photos": "photos"}, "classifiers": {}}
    perform(plan(own=own, **config))
    shutil.rmtree("results/demo/work")
    assert not specs(plan(own=own, **config), ScoringSpec)
    next(Path("photos").rglob("*.*")).unlink()
    assert specs(plan(own=own, **config), ScoringSpec)
