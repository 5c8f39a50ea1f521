"""A model's pass, shared among the cores that no other job uses."""

import threading

import torch

import toys
from oodrepro.core.seats import claim_seat
from oodrepro.workflow.free_cores import CORES, map_on_free_cores
from oodrepro.workflow.layout import Layout


def test_only_free_cores_are_used_and_they_change_no_digit(tmp_path, monkeypatch):
    layout, model = Layout(tmp_path), toys.untrained("cross_entropy").eval().requires_grad_(False)
    spread, threads = map_on_free_cores(layout, threads=1), set()

    def noting(function, parts):
        return spread(lambda part: threads.add(threading.get_ident()) or function(part), parts)

    images, seats = toys.patches()[:63], [claim_seat(layout.running)[1] for _ in range(2)]
    whole, model.map_parts = model(images), noting
    monkeypatch.setenv(CORES, "2")
    alone = model(images)
    assert threads == {threading.get_ident()}
    seats.pop().release()
    assert torch.equal(model(images), alone)
    assert len(threads) > 1
    torch.testing.assert_close(alone, whole)

    seen = []
    model.backbone.stages[0].register_forward_hook(lambda *call: seen.append(len(call[2])))
    model(images)
    assert seen == [63]
