import pytest
import torch


def pytest_collection_modifyitems(items):
    """The workflow's tests take longest, so they start first and the rest run beside them."""
    items.sort(key=lambda item: item.path.name != "test_workflow.py")


@pytest.fixture(autouse=True)
def _seeded_and_single_threaded():
    torch.set_num_threads(1)
    torch.manual_seed(0)
