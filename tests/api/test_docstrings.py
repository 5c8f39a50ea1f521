"""What `help` and `repr` tell a Python user."""

import ast
import doctest
import inspect
import re

import pytest

import oodrepro
from oodrepro.measurements import load_measurements

METHODS = [each for name, each in vars(oodrepro.Verifier).items() if not name.startswith("_")]
PUBLIC = [*(getattr(oodrepro, name) for name in oodrepro.__all__), *METHODS, load_measurements]


@pytest.mark.parametrize("public", [oodrepro, *PUBLIC])
def test_a_docstring_names_every_argument_and_has_an_example(public):
    text = inspect.getdoc(public)
    examples = doctest.DocTestParser().get_examples(text)
    assert examples
    ast.parse("".join(example.source for example in examples))
    if inspect.isfunction(public) or public is oodrepro.Verifier:
        arguments = inspect.signature(public).parameters.keys() - {"self"}
        assert arguments <= set(re.findall(r"(\w+)[,:]", text))


def test_the_package_names_all_that_it_offers():
    assert set(oodrepro.__all__) <= set(re.findall(r"`(\w+)`", oodrepro.__doc__))
    assert set(oodrepro.__all__) <= set(dir(oodrepro))
