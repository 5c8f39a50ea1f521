"""Lee et al.'s checkpoints: both forms, and files that are not what they claim."""

import copy
import copyreg
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import toys
from oodrepro.config.specs import DownloadSpec
from oodrepro.core.errors import UserError
from oodrepro.core.storage import sha256_of
from oodrepro.data.images import ImageSource, save_images
from oodrepro.networks.backbones import build_backbone
from oodrepro.networks.pickles import pickled_tensors
from oodrepro.networks.released import load_released
from oodrepro.workflow.jobs import download, train
from oodrepro.workflow.layout import Layout
from oodrepro.workflow.work_files import holds
from toys import network_spec

SHARED = Path(__file__).parents[3] / "shared/data"


class Theirs(nn.Sequential):
    pass


class OldParameter:
    """Pickles as a parameter did before torch 0.4."""

    def __init__(self, data):
        self.data = data

    def __reduce_ex__(self, protocol):
        return copyreg._reconstructor, (nn.Parameter, object, None), (self.data, None, None, True)


def random_weights(name, width=0.1):
    backbone = build_backbone(name, 10, width)
    for tensor in backbone.state_dict().values():
        if tensor.is_floating_point():
            tensor.uniform_(0.1, 0.2)
    return backbone, Theirs(*backbone.stages, backbone.head)


@pytest.mark.parametrize("name", ["densenet100", "resnet34"])
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_a_state_dict_and_a_whole_module_load_alike(tmp_path, name, zipped, whole):
    source, theirs = random_weights(name)
    path = tmp_path / "densenet_svhn.pth"
    saved = nn.Sequential(*theirs) if whole else theirs.state_dict()
    torch.save(saved, path, _use_new_zipfile_serialization=zipped)
    load_released(target := build_backbone(name, 10, 0.1), name, path)
    for part in ("stages", "head"):
        torch.testing.assert_close(*(getattr(each, part).state_dict() for each in (target, source)))


def test_parameters_in_the_form_of_2017_are_read(tmp_path):
    old = copy.deepcopy(layer := nn.Linear(2, 3))
    old._parameters = {name: OldParameter(p.data) for name, p in layer.named_parameters()}
    torch.save(old, tmp_path / "old", _use_new_zipfile_serialization=False)
    torch.testing.assert_close(pickled_tensors(tmp_path / "old"), list(layer.state_dict().values()))


@pytest.mark.parametrize("form", ["zipped", "legacy", "bare"])
def test_a_pickle_runs_no_code(tmp_path, form):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = tmp_path / "resnet_svhn.pth"
    if form == "bare":
        path.write_bytes(pickle.dumps(Trap()))
    else:
        torch.save(Trap(), path, _use_new_zipfile_serialization=form == "zipped")
    with pytest.raises(UserError, match=r"resnet_svhn\.pth is not the classifier"):
        load_released(build_backbone("resnet34", 10, 0.1), "resnet34", path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("padding", [0, 66_000])
def test_torchscript_is_refused(tmp_path, monkeypatch, padding):
    monkeypatch.setattr("torch.jit.load", lambda *_, **__: pytest.fail("TorchScript was run"))
    torch.jit.script(nn.Linear(1, 1)).save(path := tmp_path / "resnet_svhn.pth")
    with path.open("ab") as file:
        file.write(bytes(padding))
    with pytest.raises(UserError, match="cannot be read"):
        load_released(build_backbone("resnet34", 10, 0.1), "resnet34", path)


@pytest.fixture
def release(tmp_path):
    def run(images, labels, **config):
        layout = Layout(tmp_path / "results", tmp_path)
        for split in ("train", "test"):
            images_set = ImageSource(images, labels)
            save_images(layout.images("cifar10", split), "cifar10", split, images_set)
        settings = toys.settings(preset="reference", data_dir=tmp_path, offline=True, **config)
        spec = network_spec("cross_entropy", "cifar10", "densenet100", 0, settings)
        spec = spec.model_copy(update={"held_out": 2})
        train.run(spec, layout, toys.CPU)
        record = layout.network_record(spec)
        assert holds(spec, layout)
        layout.released(spec).write_bytes(b"another file")
        assert not holds(spec, layout)
        return record

    (tmp_path / "checkpoints").mkdir()
    return run


def test_a_missing_file_and_one_of_the_wrong_accuracy_are_refused_by_name(release, tmp_path):
    images, labels = np.zeros((10, 32, 32, 3), np.uint8), np.arange(10)
    with pytest.raises(UserError, match=r"Put Lee et al.'s densenet_svhn.pth in .*checkpoints"):
        download.run(
            DownloadSpec(name="densenet_svhn.pth", offline=True), Layout(tmp_path, tmp_path)
        )
    weights = random_weights("densenet100", 1)[1].state_dict()
    torch.save(weights, tmp_path / "checkpoints/densenet_cifar10.pth")
    with pytest.raises(UserError, match=r"densenet_cifar10\.pth is not.* 10\.0% .* 95\.19%"):
        release(images, labels)


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.is_dir(), reason="the real checkpoints are absent")
def test_the_real_densenet_is_accepted_with_its_hash(release, tmp_path):
    subprocess.run([sys.executable, SHARED / "unpack", tmp_path, "cifar10"], check=True)
    path = shutil.copy(SHARED / "checkpoints/densenet_cifar10.pth", tmp_path / "checkpoints")
    sha256 = sha256_of(Path(path))
    with np.load(tmp_path / "cifar10/test.npz") as test:
        record = release(test["x"][:200], test["y"][:200])
    assert record.options == {"checkpoint": Path(path).name, "sha256": sha256}
    assert record.held_out["accuracy"] > 92


def test_where_the_file_lies_is_no_part_of_a_key():
    def key(**config):
        settings = toys.settings(preset="reference", **config)
        return network_spec("cross_entropy", "svhn", "densenet100", 0, settings).key

    assert key() == key(data_dir="elsewhere", offline=True) != key(released=[])
