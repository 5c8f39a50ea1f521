"""A change to our mathematics must raise its revision, so that stored results go stale.

After raising it in `methods/revisions.py`, or adding a method, pin the new values:

    PYTHONPATH=tests python tests/test_revisions.py
"""

import json
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegressionCV

import toys
from oodrepro.attacks.adaptive import restarted_pgd
from oodrepro.compute.runtime import as_input, as_tensor
from oodrepro.config import lee
from oodrepro.config.pretrained_verifier import RestartedPgd
from oodrepro.config.specs import MethodSpec
from oodrepro.core.cells import ADAPTIVE, ATTACKS
from oodrepro.detectors.probe import Probe
from oodrepro.detectors.tuning import Tunable
from oodrepro.formats.weights import load_network
from oodrepro.measure.attacks import attempt
from oodrepro.measure.cells import fit_detector
from oodrepro.methods.library import ADDRESS, LIBRARY
from oodrepro.methods.networks import NETWORKS, options
from oodrepro.methods.records import METHODS
from oodrepro.methods.revisions import REVISIONS
from oodrepro.training.objective import Examples
from past import inputs

PINNED = Path(__file__).with_name("pinned.json")
WEIGHTS = Path(__file__).parent / "past/format1/weights"
_ONE_PENALTY = partial(LogisticRegressionCV, Cs=[1.0], solver="newton-cholesky", tol=1e-8)
# No preset's, so that only the code decides the values.
_NARROW = {"recipe": {"width": 0.05}}
SETTINGS = toys.settings(
    preset="paper",
    classifiers=dict.fromkeys(("resnet18", "show_attend_tell"), _NARROW["recipe"]),
    dvn=_NARROW | {"readings": _NARROW["recipe"], "lengths": _NARROW["recipe"]},
    glow=_NARROW | {"network": {"depth": 2}},
    pixelcnn=_NARROW | {"network": {"layers": 2}},
    captions=_NARROW | {"network": {"text_recipe": {"width": 0.05, "epochs": 1}}},
    feature_verifier=_NARROW,
    pretrained_verifier={"encoder": "untrained"},
    attacks={"cw": {"steps": 10, "c": 100}, "deepfool": {"steps": 3}},
)


@cache
def examples(name, count):
    images, labels = inputs.labelled(name, count)
    return Examples(as_tensor(images.repeat(2, 1).repeat(2, 2)), torch.from_numpy(labels))


@cache
def network(name):
    """Stored, or seeded and untrained: training rounds otherwise on each machine."""
    if stored := next(WEIGHTS.glob(f"{name.partition('_prior')[0]}.*"), None):
        return load_network(stored, toys.CPU)
    return toys.untrained(name, chosen=SETTINGS).eval().requires_grad_(False)


def scores(method, detector):
    # With one candidate, no tie between settings can fall otherwise on another machine.
    chosen = {
        k: v[-1:] if k.endswith("s") and isinstance(v, list) else v
        for k, v in method.settings(SETTINGS).items()
    }
    spec = MethodSpec(detector=f"oodrepro.detectors.{detector}", settings=chosen)
    own = network(method.verifier) if method.verifier else None
    probe, held_out = Probe(network(method.classifier)), examples("held out", 60)
    fitted = fit_detector(spec, probe, examples("train", 150), held_out, own).detector
    # Overlapping, so that a regression has one solution.
    with patch("oodrepro.detectors.lee.LogisticRegressionCV", _ONE_PENALTY):
        if isinstance(fitted, Tunable):
            fitted.tune([held_out.images], (0.97 * examples("tuning", 60).images).byte())
    return fitted.score(examples("judged", 6).images)


def loss(name):
    objective, batch = toys.untrained(name, chosen=SETTINGS), toys.head(toys.examples_for(name), 16)
    # The text encoder of captions would train here, and round otherwise on each machine.
    if name != "dvn_captions":
        objective.before_training(batch)
    images, targets = objective.eval().encode(batch)
    torch.manual_seed(0)
    return [objective.train().loss(as_input(images), targets).item()]


def changes(name, settings):
    found = attempt(
        name, settings, network("cross_entropy"), examples("judged", 12), torch.Generator()
    )
    return [(found.attacked.attempts - found.attacked.clean).square().mean().sqrt().item()]


def adaptive_changes(restarts):
    model, (images, labels) = network("cross_entropy"), examples("judged", 12)
    clean, settings = as_input(images), RestartedPgd(steps=3, restarts=restarts)
    found = restarted_pgd(settings, 0.2, model, lambda x, y: x.mean((1, 2, 3)), 1, 1, clean, labels)
    return [(found - clean).square().mean().sqrt().item()]


# By a name of its own: the part that it shows, and how to work it out.
CASES = {
    **{
        f"{name} by {detector}": (detector, partial(scores, method, detector))
        for name, method in METHODS.items()
        for detector in filter(None, (method.detector, method.under_lee))
    },
    **{f"the loss of {n}": (each.objective, partial(loss, n)) for n, each in NETWORKS.items()},
    **{n: (n, partial(changes, n, options(getattr(SETTINGS.attacks, n)))) for n in ATTACKS},
    **{
        f"{n} under lee": (n, partial(changes, n, lee.attack_settings(n, "svhn", "densenet100")))
        for n in ATTACKS
    },
    ADAPTIVE: (ADAPTIVE, partial(adaptive_changes, 0)),
    "restarted_pgd": ("restarted_pgd", partial(adaptive_changes, 1)),
}


def pin(name):
    part, compute = CASES[name]
    return {"revision": REVISIONS.get(part, 0), "values": [float(f"{v:.9g}") for v in compute()]}


def are_alike(now, then):
    slack = 0.005 * (np.ptp(then) or abs(then[0])) + 1e-6 * np.abs(then).max()
    return np.allclose(now, then, rtol=0, atol=slack)


@pytest.mark.parametrize("name", CASES)
def test_results_change_only_with_their_revision(name):
    now, then = pin(name), json.loads(PINNED.read_text()).get(name, {})
    assert now["revision"] == then.get("revision"), __doc__
    assert are_alike(now["values"], then["values"]), f"Raise the revision of {CASES[name][0]}."


def test_each_revision_names_a_part():
    of_library = {ADDRESS + name for name in LIBRARY.values()}
    assert REVISIONS.keys() <= {part for part, _ in CASES.values()} | of_library


if __name__ == "__main__":
    pinned, rows = json.loads(PINNED.read_text()), []
    for case in CASES:
        fresh = pin(case)
        # Values that moved under the same revision keep failing.
        kept = pinned[case] if pinned.get(case, {}).get("revision") == fresh["revision"] else fresh
        rows.append(f"{json.dumps(case)}: {json.dumps(kept)}")
    PINNED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
