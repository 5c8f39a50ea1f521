"""Tiny networks on scikit-learn's digits, trained once and shared by the tests."""

from functools import cache
from pathlib import Path

import torch
from torch import nn

from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.config.load import load_settings
from oodrepro.config.own import Own
from oodrepro.core.cells import trained_by
from oodrepro.data.obtain import prepare
from oodrepro.measure.examples import as_examples
from oodrepro.methods.networks import NETWORKS, OWN_LOSS, training_spec
from oodrepro.networks.backbone import Backbone, normalised_convolution
from oodrepro.training.loop import train
from oodrepro.training.networks import build_network
from oodrepro.training.objective import Examples
from oodrepro.workflow.specs import Specs

REPOSITORY = Path(__file__).parents[1]
CPU = torch.device("cpu")
ONE_OF_EACH_OBJECTIVE = [*{network.objective: name for name, network in NETWORKS.items()}.values()]
# Than the demo trains them.
_LONGER = {"classifiers": {"resnet18": {"epochs": 4}}, "dvn": {"recipe": {"epochs": 5}}}
_SHALLOW = ((3, 8, 2), (8, 16, 2))


def settings(**config):
    return load_settings(config, REPOSITORY / "workflow/presets")


def network_spec(name, in_dist, backbone, seed, chosen):
    if NETWORKS[name].recipe:
        return training_spec(name, in_dist, backbone, seed, chosen)
    if name == OWN_LOSS:
        own = Own(losses={"mine": "torch.nn:CrossEntropyLoss"})
        chosen, backbone = chosen.model_copy(update={"own": own}), trained_by(backbone, "mine")
    return Specs(chosen).classifier(name, in_dist, backbone, seed)


def _generated(name, split):
    return prepare(name, split, Path("unused"), offline=True)


def head(examples, count):
    return Examples(*(tensor[:count] for tensor in examples))


@cache
def digits(split):
    return as_examples(_generated("digits", split))


@cache
def captioned_digits():
    return as_examples(_generated("captioned_digits", "all"))


@cache
def patches():
    return as_input(as_tensor(_generated("pagoda_patches", "test").images))


def is_for_captions(name):
    return name in ("captioner", "dvn_captions")


def examples_for(name):
    return captioned_digits() if is_for_captions(name) else digits("train")


def shallow(classes, width):
    """A backbone for tests whose time goes with the number of layers."""
    stages = [nn.Sequential(*normalised_convolution(*shape), nn.ReLU(True)) for shape in _SHALLOW]
    return Backbone(stages, 16, classes)


def untrained(name, device=CPU, chosen=None, **recipe):
    subject = (
        ("captioned_digits", "show_attend_tell")
        if is_for_captions(name)
        else ("digits", "resnet18")
    )
    spec = network_spec(name, *subject, 0, chosen or settings(**_LONGER))
    spec = spec.model_copy(update={"recipe": spec.recipe.model_copy(update=recipe)})
    return build_network(spec, 10, device)


@cache
def trained(name):
    """Only the plain classifier and the plain verifier are trained well."""
    thorough = name in ("cross_entropy", "dvn")
    network = untrained(name) if thorough else untrained(name, epochs=1)
    train(network, head(examples_for(name), None if thorough else 200))
    return network
