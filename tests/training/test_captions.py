import numpy as np
import pytest
import torch

import toys
from oodrepro.data.splits import cross_validation_fold
from oodrepro.detectors.dvn import Dvn
from oodrepro.detectors.probe import Probe
from oodrepro.networks.characters import decode_captions, encode_captions
from oodrepro.training.loop import train
from oodrepro.training.objective import Examples

CAPTIONS = ["a red bird", "this one is blue all over"]

pytestmark = pytest.mark.slow


def coloured(count):
    colours = torch.arange(count) % 2
    images = 0.2 * torch.rand(count, 3, 64, 64)
    images[range(count), 2 * colours] += 0.8
    return Examples(images, encode_captions(np.array(CAPTIONS)[colours.numpy(), None]))


def taught_colours(name, epochs):
    network = toys.untrained(name, epochs=epochs, batch_size=16)
    if name == "dvn_captions":
        text = network.text_embedding
        text.spec = text.spec.model_copy(update={"recipe": network.spec.recipe})
    train(network, coloured(64))
    return network


@pytest.fixture(scope="module")
def captioner():
    return taught_colours("captioner", epochs=25)


def test_captions_are_cleaned_and_cut():
    characters = encode_captions(np.array([["A  Red-winged bird.", "naïve", ""]]), length=14)
    assert characters.shape == (1, 3, 14)
    assert decode_captions(characters) == ["a red winged b", "na ve", ""]


def test_the_captioner_describes_what_it_sees(captioner):
    assert captioner.caption(coloured(4).images) == 2 * CAPTIONS
    figures = captioner.assess(coloured(10))
    assert figures["perplexity"] < figures["perplexity_with_wrong_image"]


def test_the_verifier_rejects_an_image_under_another_caption(captioner):
    verifier = taught_colours("dvn_captions", epochs=40)
    detector = Dvn(Probe(answer=captioner.encoded_captions), verifier, samples=3, prior="aggregate")
    images = coloured(10).images
    swapped = Examples(images, detector.probe.predict(images).roll(1, dims=0))
    assert (detector.verify(swapped) < detector.score(images) - 1).all()


def test_five_seeds_test_every_image_once():
    folds = [cross_validation_fold(103, seed) for seed in range(5)]
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(103))
    assert all(sorted([*rest, *test]) == list(range(103)) for rest, test in folds)
