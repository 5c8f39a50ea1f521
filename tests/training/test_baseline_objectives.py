import pytest
import torch
from torch.nn.functional import cosine_similarity

import toys
from oodrepro.data.word_vectors import label_vectors
from oodrepro.training.confidence import hinted_loss


def test_a_hint_mixes_the_label_into_the_prediction():
    logits, confidence = torch.randn(50, 4), torch.randn(50)
    labels, hinted = torch.randint(4, (50,)), torch.rand(50) < 0.5
    c = torch.where(hinted, confidence.sigmoid(), 1)
    expected = -(c * logits.softmax(1)[range(50), labels] + 1 - c).log()
    torch.testing.assert_close(hinted_loss(logits, confidence, labels, hinted), expected)


@pytest.mark.parametrize(("bias", "divisor"), [(10, 1.01), (-10, 0.99)])
def test_the_confidence_penalty_follows_its_budget(bias, divisor):
    network = toys.untrained("learned_confidence")
    torch.nn.init.constant_(network.confidence_head.bias, bias)
    network.loss(toys.patches()[:4], torch.arange(4))
    network.after_step(optimiser=None)
    assert network.penalty_weight.item() == pytest.approx(0.1 / divisor)


def test_the_semantic_loss_sums_five_cosine_distances():
    network, images, labels = toys.untrained("semantic"), toys.patches()[:4], torch.arange(4)
    features, tables = network.backbone.embed(images), label_vectors("digits", [])
    distances = [
        (1 - cosine_similarity(head.regress(features), torch.from_numpy(table)[labels])) / 2
        for head, table in zip(network.backbone.head.regressors, tables, strict=True)
    ]
    assert len(distances) == 5
    torch.testing.assert_close(network.loss(images, labels), sum(distances).mean())
