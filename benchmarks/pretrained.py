"""The pretrained verifier's whole verdict, against a bare nearest neighbour on its encoder."""

import tempfile
from pathlib import Path

import numpy as np

import oodrepro
from benchmarks.race import Race, timed
from benchmarks.workload import Workload
from oodrepro.compute.runtime import map_batches
from oodrepro.detectors.pretrained_verifier import PretrainedVerifier

# Nearly all of the time is the encoder's, so few training images will do.
_OF_EACH_CLASS = 20


def _fitted(workload: Workload) -> oodrepro.Verifier:
    images, labels = workload.train
    rows = np.concatenate([np.flatnonzero(labels == label)[:_OF_EACH_CLASS] for label in (0, 1)])
    encoder, device = workload.settings.pretrained_verifier.encoder, workload.device.type
    with tempfile.TemporaryDirectory() as folder:
        train, path = Path(folder, "train.npz"), Path(folder, "verifier")
        np.savez(train, x=images[rows].permute(0, 2, 3, 1).numpy(), y=labels[rows].numpy())
        oodrepro.fit(train, path, keep_examples=True, encoder=encoder, device=device)
        return oodrepro.Verifier(path, device=device)


def race(workload: Workload, count: int) -> Race:
    verifier, images = _fitted(workload), workload.test.images[:count]
    detector, names = verifier.guard.detector, verifier.guard.header.remembered
    assert isinstance(detector, PretrainedVerifier)

    def nearest() -> list[str]:
        features = map_batches(detector.network, workload.device, images)
        return [names[row] for row in detector.likeness.cosines(features).argmax(1)]

    our_time, verdicts = timed(lambda: verifier.check(images), workload.sizes.repeats)
    their_time, theirs = timed(nearest, workload.sizes.repeats)
    agree = [verdict.nearest[0] for verdict in verdicts] == theirs
    return Race(our_time, their_time, agree, f"{count / our_time:.3g} images a second")
