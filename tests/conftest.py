import logging
import os
from pathlib import Path

import pytest

from oodrepro.core.processors import collect_garbage_seldom

collect_garbage_seldom()
# Beside other tests, threads that spin make a job many times as slow. These are read on import.
os.environ.update(OMP_WAIT_POLICY="passive", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import torch  # noqa: E402

# With pytest's handlers on this log, torch would write out every graph that it traces.
logging.getLogger("torch.__trace").addHandler = lambda handler: None


def pytest_collection_modifyitems(items):
    """The workflow's tests take longest, so they start first and the rest run beside them.

    The second device cannot be taken away again, so its tests come last.
    """
    places = {"test_workflow.py": -2, "workflow": -1, "test_second_device.py": 1}
    items.sort(key=lambda item: places.get(item.path.name, places.get(item.path.parent.name, 0)))


@pytest.fixture(autouse=True)
def _seeded_and_single_threaded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture
def fill_disk():
    """Makes the system refuse this process's next write of a file, for lack of space."""
    if not (full := Path("/dev/full")).exists():
        pytest.skip("needs /dev/full")

    def fill(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_name(f".{path.name}.{os.getpid()}.partial").symlink_to(full)

    return fill
