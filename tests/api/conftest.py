from functools import cache

import pytest
from torch._export import utils as export_utils
from torch.onnx._internal.exporter._registration import ONNXRegistry

import oodrepro
import own_files


@pytest.fixture(scope="session", autouse=True)
def _operators_listed_once():
    """torch lists them anew for every graph, which takes most of a tiny guard's export."""
    with pytest.MonkeyPatch.context() as patch:
        translated = staticmethod(cache(ONNXRegistry.from_torchlib))
        patch.setattr(ONNXRegistry, "from_torchlib", translated)
        registered = cache(export_utils._materialize_cpp_cia_ops)
        patch.setattr(export_utils, "_materialize_cpp_cia_ops", registered)
        yield


@pytest.fixture(scope="session")
def verifier(tmp_path_factory):
    """A black-box verifier of four classes of digits, fitted on class folders."""
    folder = tmp_path_factory.mktemp("fitted")
    images = own_files.save_folders(folder / "train", *own_files.digits("train", 80))
    oodrepro.fit(images, folder / "verifier", method="feature_verifier_blackbox", epochs=4)
    return folder / "verifier"


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("exported") / "model.pt2"
    return own_files.export(own_files.trained_model(), path)
