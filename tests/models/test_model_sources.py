"""A `Model` is trained here, released, or a user's."""

import pytest

import toys
from oodrepro import UserError
from oodrepro.training.classification import Classifier
from oodrepro.training.networks import build_network


def test_a_stored_spec_cannot_choose_the_code():
    spec = toys.untrained("cross_entropy").spec.model_copy(update={"objective": "builtins:max"})
    assert type(build_network(spec, 10, toys.CPU)) is Classifier
    with pytest.raises(UserError, match="Unknown network"):
        build_network(spec.model_copy(update={"name": "builtins:max"}), 10, toys.CPU)
