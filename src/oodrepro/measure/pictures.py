"""Gather the report's pictures. Each row has the first test images that fit it, and no choice."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from oodrepro.compute.runtime import as_input, map_batches
from oodrepro.core.cells import Cell
from oodrepro.detectors.base import threshold_keeping
from oodrepro.measure.attacks import attempt
from oodrepro.measure.bench import Bench
from oodrepro.measurements import Measurement
from oodrepro.methods.networks import Options
from oodrepro.papers.names import cell_title, method_title, set_title
from oodrepro.report.galleries import Gallery
from oodrepro.training.dvn import DeepVerifier
from oodrepro.training.objective import Examples

_PER_ROW = 10


def _strip(images: Tensor) -> NDArray[np.uint8]:
    pixels = as_input(images[:_PER_ROW]).clamp(0, 1).mul(255).round().byte()
    return pixels.permute(0, 2, 3, 1).numpy()


def _decisions(bench: Bench, measurements: Sequence[Measurement]) -> Gallery:
    strips = {}
    for measured in measurements:
        scores, cell = measured.detection, measured.description.cell
        assert scores is not None
        threshold = measured.description.details.get("threshold")
        threshold = threshold_keeping(scores.clean, 0.95) if threshold is None else threshold
        for name, images, values in (
            (cell.in_dist, bench.test.images, scores.clean),
            (cell.negative, bench.negatives(cell.negative).test, scores.negative),
        ):
            accepted = torch.from_numpy(values >= threshold)
            for decision, chosen in (("accepted", accepted), ("rejected", ~accepted)):
                label = f"{set_title(name)}, {decision}: {chosen.double().mean():.1%}"
                strips[label] = _strip(images[: len(chosen)][chosen])
    note = "The threshold is meant to keep 95% of in-distribution images."
    return Gallery(f"{method_title(cell)}: accepted and rejected", note, strips)


def _attacked(bench: Bench, name: str, settings: Options) -> Gallery:
    correct = bench.probe.is_correct(bench.test)
    # A stored set does not say which image each of its own came from, so a few are made again.
    examples = Examples(*(tensor[correct][: 2 * _PER_ROW] for tensor in bench.test))
    attacked = attempt(name, settings, bench.probe.model, examples, torch.Generator()).attacked
    clean, fooling = attacked.clean[attacked.fooled], attacked.attempts[attacked.fooled]
    change = fooling - clean
    largest = change.abs().amax((1, 2, 3), keepdim=True)
    rows = {"Original": clean, "Attacked": fooling, "Change": 0.5 + change / (2 * largest)}
    return Gallery(
        f"{set_title(name)} beside its originals",
        "Each attacked image is misclassified. Its change is stretched to the full range.",
        {label: _strip(images) for label, images in rows.items()},
    )


def _reconstructions(bench: Bench, network: DeepVerifier) -> Gallery:
    images, labels = (tensor[:_PER_ROW] for tensor in bench.test)
    shifts = {"Right label": 0, "The next label": 1, "Another wrong label": network.classes // 2}
    rows = {
        label: map_batches(
            network.reconstruct, network.device, images, (labels + shift) % network.classes
        )
        for label, shift in shifts.items()
    }
    return Gallery(
        "DVN's reconstructions",
        "DVN can catch a wrong label only as far as that label spoils the reconstruction.",
        {label: _strip(row) for label, row in ({"Original": images} | rows).items()},
    )


def galleries(
    bench: Bench,
    measurements: Sequence[Measurement],
    attacks: Mapping[str, Options],
    verifier: DeepVerifier | None = None,
) -> list[Gallery]:
    """`measurements` are those of the `illustrated` cells."""
    by_method = groupby(measurements, lambda each: each.description.cell.method)
    found = [_decisions(bench, list(group)) for _, group in by_method]
    found += [_attacked(bench, name, settings) for name, settings in attacks.items()]
    found += [_reconstructions(bench, verifier)] if verifier else []
    model = cell_title(Cell(bench.in_dist, bench.classifier.backbone, "", "", ""))
    return [gallery._replace(note=f"{model}. {gallery.note}") for gallery in found]
