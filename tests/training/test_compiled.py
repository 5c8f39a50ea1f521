"""`compile=True`, with torch's tracing of both passes but without its slow code generation."""

import pytest
import torch
from torch._inductor import config

import toys
from oodrepro.networks import backbones
from oodrepro.training.loop import train

pytestmark = pytest.mark.slow

# Like the real compiler, and unlike `aot_eager`, its backward pass may repeat a `clone`.
TRACING = "aot_eager_decomp_partition"


@pytest.mark.parametrize("name", toys.ONE_OF_EACH_OBJECTIVE)
@config.patch(fallback_random=True)  # Dropout then draws the same masks as it does uncompiled.
def test_every_objective_trains_to_the_same_weights_in_one_graph(name, monkeypatch):
    monkeypatch.setitem(backbones.ARCHITECTURES, "resnet18", toys.shallow)
    once = {"epochs": 1}
    settings = toys.settings(
        captions={
            "captioner": {"words": 2},
            "network": {"text_recipe": once, "prior_recipe": once},
        },
        dvn={"network": {"prior_recipe": once}},
        glow={"network": {"levels": 1, "depth": 1}},
        pixelcnn={"network": {"layers": 1}},
    )
    monkeypatch.setattr(toys, "settings", lambda **_: settings)
    recipe = {"epochs": 1, "batch_size": 4, "optimiser": "sgd", "learning_rate": 1e-4}
    plain, compiled = (toys.untrained(name, **recipe) for _ in range(2))
    examples, graphs = toys.head(toys.examples_for(name), 8), []

    def backend(graph, inputs, **options):
        graphs.append(graph)
        return torch._dynamo.lookup_backend(TRACING)(graph, inputs)

    losses = train(plain, examples)
    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=backend):
        assert train(compiled, examples, compiled=True) == pytest.approx(losses, rel=1e-3)
    # A break would mean that the loss reads a value on the host, which a GPU cannot replay.
    assert len(graphs) == 1
    torch.testing.assert_close(compiled.state_dict(), plain.state_dict(), rtol=1e-2, atol=1e-3)


def test_the_tracing_refuses_a_loss_that_changes_what_its_backward_pass_reads():
    def loss(x, weight):
        before = weight.clone()
        weight /= 2
        return before * x.sum()

    x = torch.ones(3, requires_grad=True)
    loss(x, torch.ones(())).backward()
    with pytest.raises(RuntimeError, match="inplace"):
        torch.compile(loss, backend=TRACING)(x, torch.ones(())).backward()
